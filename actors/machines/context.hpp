#pragma once

#include <cstdint>
#include <memory>

#include "actors/ending.hpp"
#include "actors/logging/rows.hpp"
#include "actors/machines/messages.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

class WindowJob;

/// A version of the centre, to be evaluated.
struct Snapshot {
  ModelState model;
  std::int64_t version = 0;
  std::int64_t samples = 0;
  double time = 0;
  double wall_time = 0;
  /// Versions since the last evaluation, in case this one meets the target. Oldest first.
  std::vector<Snapshot> earlier{};
};

/// A worker's or the server's only way to affect anything. Each clock implements it, which is how
/// the same machines run live, simulated and replayed.
class Context {
 public:
  virtual ~Context() = default;

  /// Seconds on the run's clock.
  virtual double now() const = 0;
  /// For the log only: nothing may depend on it.
  virtual double wall_time() const = 0;

  virtual void send(Message message) = 0;
  /// The job is the clock's until its worker receives Trained.
  virtual void train(const std::shared_ptr<WindowJob>& job) = 0;
  /// Takes the rows away. All of one call reach the run file together.
  virtual void record(Rows& rows, const Progress& progress) = 0;
  virtual void evaluate(Snapshot snapshot) = 0;
  virtual void end(Ending ending) = 0;
  /// The server has entered a peer's account, and with it that many of its steps.
  virtual void acknowledge(const Account& /*account*/, std::int64_t /*steps*/) {}
};

}  // namespace parasol
