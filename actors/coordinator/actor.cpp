#include "actors/coordinator/actor.hpp"

#include <algorithm>
#include <chrono>
#include <optional>

#include "actors/runtime/owned_actor.hpp"
#include "actors/runtime/stopwatch.hpp"

namespace parasol {
namespace {

using SavedAtom = caf::atom_constant<caf::atom("saved")>;
using CoordinatorActor =
    caf::typed_actor<caf::reacts_to<caf::tick_atom>, caf::reacts_to<SavedAtom>>;

constexpr auto tick = std::chrono::milliseconds(20);

struct Watch {
  Control& control;
  Coordinator::Duties duties;
  /// Empty from asking for a checkpoint until it is written.
  std::optional<Stopwatch> since_checkpoint = Stopwatch();
  Stopwatch since_asking{};
  /// Training gets at least as long as the last checkpoint took, so slow ones cannot starve it.
  double checkpoint_cost = 0;

  void saved() {
    if (!since_checkpoint) checkpoint_cost = since_asking.seconds();
    since_checkpoint = Stopwatch();
  }

  void look() {
    if (const int signal = duties.pending_signal(); signal != 0) {
      control.end(interrupted_by(signal));
    }
    if (duties.checkpoint_seconds > 0 && since_checkpoint &&
        since_checkpoint->seconds() >= std::max(duties.checkpoint_seconds, checkpoint_cost)) {
      since_checkpoint.reset();
      since_asking = Stopwatch();
      control.request_halt();
    }
    duties.report();
  }
};

CoordinatorActor::behavior_type coordinator_actor(CoordinatorActor::pointer self,
                                                  const std::shared_ptr<Watch>& watch) {
  name_this_thread("parasol.watch");
  tick_after(self, {});
  return {[self, watch](caf::tick_atom) {
            watch->look();
            tick_after(self, tick);
          },
          [watch](SavedAtom) { watch->saved(); }};
}

}  // namespace

class Coordinator::Actor : public OwnedActor<CoordinatorActor> {
  using OwnedActor::OwnedActor;
};

Coordinator::Coordinator(ActorSystem& system, Control& control, Duties duties)
    : actor_(std::make_unique<Actor>(
          system->spawn<caf::detached>(
              coordinator_actor,
              std::make_shared<Watch>(Watch{.control = control, .duties = std::move(duties)})),
          control, "coordinator")) {}

Coordinator::~Coordinator() = default;

void Coordinator::checkpoint_written() { actor_->send(SavedAtom::value); }

}  // namespace parasol
