#pragma once

#include <memory>

#include "actors/logging/journal.hpp"
#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/control.hpp"
#include "data/runfile/run_writer.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// The metrics collector: a detached actor, and the only writer of the run file. It publishes the
/// file every few seconds. If a write fails, it fails the run and publishes nothing more.
class Collector {
 public:
  Collector(ActorSystem& system, Control& control, std::unique_ptr<RunWriter> writer);
  ~Collector();

  Journal& journal() { return journal_; }

  /// Publishes all rows so far, these attributes and, if it has weights, the final model. Returns
  /// the rows in the file once it is in place, and throws if it could not be written.
  RowCounts publish(Attributes attributes, ModelState final_model = {});

 private:
  class Actor;

  Journal journal_;
  std::unique_ptr<Actor> actor_;
};

}  // namespace parasol
