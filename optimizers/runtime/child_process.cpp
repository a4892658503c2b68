#include "optimizers/runtime/child_process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <string>
#include <system_error>

namespace parasol {
namespace {

pid_t (*chosen_fork)() = fork;

}  // namespace

void fork_through(pid_t (*own_fork)()) { chosen_fork = own_fork; }

pid_t fork_dependent(const char* what) {
  const pid_t parent = getpid();
  const pid_t child = chosen_fork();
  if (child < 0) {
    const std::error_code cause(errno, std::generic_category());
    throw std::system_error(cause, std::string("cannot start ") + what);
  }
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // The parent may have ended before that.
  if (getppid() != parent) _exit(1);
  return 0;
}

int wait_for_child(pid_t child) {
  int how = 0;
  while (waitpid(child, &how, 0) < 0 && errno == EINTR) {
  }
  return how;
}

std::shared_ptr<void> map_for_children(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  return {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace parasol
