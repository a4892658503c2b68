#pragma once

#include <pthread.h>

#include <chrono>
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

  ~OwnedActor() {
    dismiss();
    gone_.wait();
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

/// Has the actor receive a `caf::tick_atom`. An unread tick that named its sender would keep the
/// actor alive, and CAF's member functions name it, even `anon_send` and `delayed_anon_send`.
inline void tick_after(caf::local_actor* self, std::chrono::milliseconds delay) {
  caf::delayed_anon_send(caf::actor_cast<caf::actor>(self), delay, caf::tick_atom::value);
}

/// For a detached actor's start-up, so that top and debuggers can tell the threads apart.
inline void name_this_thread(const char* name) { pthread_setname_np(pthread_self(), name); }

}  // namespace parasol
