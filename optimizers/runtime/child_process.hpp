#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <type_traits>

namespace parasol {

/// fork(), for a child that is killed when the calling thread ends. Throws std::system_error, which
/// says that it cannot start `what`.
pid_t fork_dependent(const char* what);

/// For a host whose runtime must know of a fork, as Python's must. Call it before any thread runs.
void fork_through(pid_t (*own_fork)());

/// Waits for the child's end, and returns the status that waitpid() gives.
int wait_for_child(pid_t child);

/// Zeroed memory that later children share with this process. Throws std::bad_alloc.
std::shared_ptr<void> map_for_children(std::size_t bytes);

template <class Shared>
std::shared_ptr<Shared> share_with_children() {
  static_assert(std::is_trivially_destructible_v<Shared>);
  const auto memory = map_for_children(sizeof(Shared));
  return {memory, std::construct_at(static_cast<Shared*>(memory.get()))};
}

}  // namespace parasol
