#pragma once

#include <pthread.h>

#include <future>
#include <memory>
#include <string>

#include <caf/all.hpp>

#include "actors/runtime/control.hpp"

namespace parasol {

/// An actor that ends with its owner, so that its behaviour may refer to the owner's members.
/// If it dies earlier the run fails, instead of waiting for it.
template <class Handle>
class OwnedActor {
 public:
  OwnedActor(Handle handle, Control& control, const char* role) : handle_(std::move(handle)) {
    auto gone = std::make_shared<std::promise<void>>();
    gone_ = gone->get_future();
    handle_->attach_functor([gone, &control, role](const caf::error& reason) {
      if (reason != caf::exit_reason::user_shutdown) {
        control.end({.status = Status::failed,
                     .reason = std::string("the ") + role + " died: " + to_string(reason)});
      }
      gone->set_value();
    });
  }

  OwnedActor(OwnedActor&&) noexcept = default;

  ~OwnedActor() {
    dismiss();
    if (gone_.valid()) gone_.wait();
  }

  /// Tells the actor to end, without waiting for it.
  void dismiss() {
    if (handle_) caf::anon_send_exit(handle_, caf::exit_reason::user_shutdown);
    handle_ = nullptr;
  }

  template <class Content>
  void send(Content&& content) const {
    caf::anon_send(handle_, std::forward<Content>(content));
  }

 private:
  Handle handle_;
  std::future<void> gone_;
};

/// For a detached actor's start-up, so that top and debuggers can tell the threads apart.
inline void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace parasol
