#pragma once

// One call of a hook in Python: which tensors it has been lent, and what becomes of those that it
// hands back. Python code changes tensors in place without thinking, so what it sends or stores is
// copied whenever that could reach something else. All of this needs the interpreter's lock.

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "experiments/python/interpreter.hpp"
#include "optimizers/rule.hpp"

namespace parasol::python {

class HookCall {
 public:
  /// A watched call also hashes what it shares, since `.data` and NumPy count no changes.
  explicit HookCall(bool is_watched) : is_watched_(is_watched) { lent_.reserve(4); }

  /// Throws once the hook has returned.
  void check_open() const;
  /// Throws if it has changed a shared tensor.
  void close();

  /// `role` names it in a message.
  py::object lend_shared(const Tensor& tensor, const char* role);
  py::object lend_own(const Tensor& tensor) { return lend_shared(tensor, nullptr); }
  /// It has left its store, so it may be sent without a copy.
  void release(const Tensor& tensor);

  /// For the engine to read during the call.
  Tensor borrowed(const py::handle& value) const;
  /// For the engine to keep. It never changes afterwards.
  Tensor sent(const py::handle& value);
  /// For a store, whose entry under that name is `old`. Nothing else can change it.
  Tensor stored(const py::handle& value, const Tensor& old);
  /// Of a tensor, or of anything with the fields of a parasol.Payload.
  Payload payload(const py::handle& value);

 private:
  struct Lent {
    Tensor original;
    /// Python's, with a count of changes of its own.
    py::object object;
    std::int64_t version = 0;
    /// Null if the hook may change it.
    const char* role = nullptr;
    std::uint32_t hash = 0;
  };

  /// 0 where it is not looked at.
  std::uint32_t hash_of(const Tensor& tensor, const char* role) const;

  std::vector<Lent> lent_;
  bool is_watched_;
  bool open_ = true;
};

using Call = std::shared_ptr<HookCall>;

/// Something of the engine's, as a hook sees it. It expires with the hook.
template <class Target>
struct HookHandle {
  Call call;
  Target* target = nullptr;
  /// False in hooks that only ask.
  bool may_change = true;

  const Target& read() const {
    call->check_open();
    return *target;
  }
  Target& write() const {
    call->check_open();
    if (!may_change) throw py::type_error("this hook only asks, so it can change nothing");
    return *target;
  }
};

/// The handle as Python's object. Making one is slow, so the last is used again if no hook holds
/// it.
template <class Target>
py::object handle_of(const Call& call, Target* target, bool may_change = true) {
  struct Last {
    py::object object;
    HookHandle<Target>* handle = nullptr;
  };
  // Never destroyed, since the interpreter may go first.
  static auto* const last = new Last;
  if (last->handle != nullptr && last->object.ref_count() == 1) {
    *last->handle = {call, target, may_change};
    return last->object;
  }
  py::object fresh = py::cast(HookHandle<Target>{call, target, may_change});
  *last = {.object = fresh, .handle = fresh.cast<HookHandle<Target>*>()};
  return fresh;
}

/// A commit or another message, as a hook sees it.
template <class Content>
struct Received {
  Call call;
  Content content;
};

inline std::vector<Received<Commit>> received(const Call& call,
                                              const std::vector<Commit>& commits) {
  std::vector<Received<Commit>> all;
  all.reserve(commits.size());
  for (const Commit& commit : commits) all.push_back({call, commit});
  return all;
}

/// In the order of Payload::Kind.
inline constexpr std::array payload_kinds{"delta", "gradient", "weights"};

}  // namespace parasol::python
