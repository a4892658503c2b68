#pragma once

#include <cstdint>
#include <memory>

#include "actors/protocol/messages.hpp"
#include "actors/protocol/rows.hpp"
#include "actors/protocol/stop_reason.hpp"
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
  double labels = 0;
  /// Versions since the last evaluation, in case this one meets the target. Oldest first.
  std::vector<Snapshot> earlier{};
  std::int64_t rounds = 0;
  /// Among peers: the mean squared distance of their replicas from the model.
  double consensus = 0;
};

/// How a worker or the server reaches the rest of the run. Each executor implements it, which is
/// why the same code runs live, simulated and replayed.
class Context {
 public:
  virtual ~Context() = default;

  /// Seconds on the run's clock.
  virtual double now() const = 0;
  virtual void send(Message message) = 0;
  /// The job is the executor's until its worker receives Trained.
  virtual void train(const std::shared_ptr<WindowJob>& job) = 0;
  virtual void end(StopReason stop) = 0;
  /// At the end of a run: lets the time pass in which the regions' weights reach the top server.
  virtual void await_regions() {}
  /// The server has logged a peer's event, and with it that many of its steps.
  virtual void acknowledge(const PeerEvent& /*event*/, std::int64_t /*steps*/) {}
};

/// Where the server's rows and snapshots go.
class MetricsSink {
 public:
  virtual ~MetricsSink() = default;

  /// For the log only: nothing may depend on it.
  virtual double wall_time() const = 0;
  /// Takes the rows away. All of one call reach the run file together.
  virtual void record(Rows& rows, const Progress& progress) = 0;
  virtual void evaluate(Snapshot snapshot) = 0;
};

}  // namespace parasol
