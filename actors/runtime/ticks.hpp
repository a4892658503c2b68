#pragma once

#include <chrono>

#include <caf/actor.hpp>
#include <caf/atom.hpp>
#include <caf/local_actor.hpp>
#include <caf/send.hpp>

namespace parasol {

/// Has the actor receive a `caf::tick_atom`. An unread tick that named its sender would keep the
/// actor alive, and CAF's member functions name it, even `anon_send` and `delayed_anon_send`.
inline void tick_after(caf::local_actor* self, std::chrono::milliseconds delay) {
  caf::delayed_anon_send(caf::actor_cast<caf::actor>(self), delay, caf::tick_atom::value);
}

}  // namespace parasol
