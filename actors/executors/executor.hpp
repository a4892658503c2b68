#pragma once

#include <optional>
#include <vector>

#include "actors/cluster/network.hpp"
#include "actors/runtime/compute_pool.hpp"
#include "actors/worker/worker.hpp"
#include "data/runfile/schema.hpp"

namespace parasol {

/// A message on its way.
struct Event {
  Nanoseconds due = 0;
  Message message;
};

/// What a checkpoint holds of an executor.
struct ExecutorState {
  Nanoseconds now = 0;
  double wall_time = 0;
  /// In the order in which they are due.
  std::vector<Event> events{};
  Occupancy occupancy{};
};

/// What every process of a run has.
struct ExecutorContext {
  const Training& training;
  const Cluster& cluster;
  Workers& workers;
  Control& control;
  ComputePool& pool;

  Worker& worker(int id) const { return *workers.at(static_cast<std::size_t>(id)); }
};

/// Decides when each message takes effect. It begins quiescent: no actor is handling a message and
/// no job is running, so the session may read all state and give the server its commands.
class Executor {
 public:
  virtual ~Executor() = default;

  /// For those commands.
  virtual Context& context() = 0;
  /// Delivers messages until the control says halt, and is quiescent again.
  virtual void run_until_halted() = 0;
  /// Brings all state to this process, and returns its own. Empty if the run cannot go on from
  /// here.
  virtual std::optional<ExecutorState> save() = 0;
  /// What it has measured, for the run file.
  virtual Attributes measurements() const { return {}; }
};

}  // namespace parasol
