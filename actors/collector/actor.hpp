#pragma once

// The metrics collector: the only writer of the run file. Its messages:
//
//   drain           rows have piled up in the RowQueue: append them (CollectorState::write_rows)
//   tick            append them, and publish the file if a few seconds have passed
//   PublishRequest  publish now, with attributes or the final model, and answer with the row counts
//
// server/recorder.cpp and evaluator.cpp make the rows. They come through a queue and not one
// message each, because a mailbox has no bound.

#include <memory>

#include "actors/collector/row_queue.hpp"
#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/control.hpp"
#include "data/runfile/run_writer.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

/// A typed CAF actor with a thread of its own. If a write fails, it fails the run and publishes
/// nothing more.
class Collector {
 public:
  Collector(ActorSystem& system, Control& control, RowQueue& queue,
            std::unique_ptr<RunWriter> writer);
  ~Collector();

  /// Publishes all rows so far, these attributes and, if it has weights, the final model. Returns
  /// the rows in the file once it is in place, and throws if it could not be written.
  RowCounts publish(Attributes attributes, ModelState final_model = {});

 private:
  class Actor;

  RowQueue& queue_;
  std::unique_ptr<Actor> actor_;
};

}  // namespace parasol
