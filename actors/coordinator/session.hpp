#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "actors/checkpoint/checkpoint.hpp"
#include "actors/cluster/cluster.hpp"
#include "actors/collector/evaluator.hpp"
#include "actors/executors/event_log.hpp"
#include "actors/protocol/training.hpp"

namespace parasol {

class Membership;

/// How a run stands.
struct Report {
  Progress progress;
  /// The objective's metrics at the last evaluation; empty before the first.
  std::vector<double> evaluation;
};

struct Outcome : Report {
  StopReason stop;
  std::vector<std::string> warnings;
  /// Whether a checkpoint lies beside the run file.
  bool resumable = false;
  /// False if the run ended while it waited for its nodes.
  bool has_file = false;
};

/// The caller's hooks. A thread other than the caller's calls them, about fifty times a second.
struct Observer {
  /// The number of a signal that asks the run to stop, or 0.
  std::function<int()> pending_signal = [] { return 0; };
  std::function<void(const Report&)> on_progress = [](const Report&) {};
  /// Of a node coming or going, as a sentence. The caller's own thread calls this one.
  std::function<void(const std::string&)> on_notice = [](const std::string&) {};
};

/// Where and how a training takes place. Only `real_clock` and the cluster affect its result.
struct Launch {
  /// The caller holds its RunLock.
  std::filesystem::path out;
  /// Ties a checkpoint to its run file.
  std::string run_id;
  Attributes attributes;
  std::vector<FixedTable> fixed_tables;
  bool real_clock = false;
  Cluster cluster;
  int threads = 1;
  /// 0 saves only when the run is interrupted.
  double checkpoint_seconds = 0;
  bool keep_checkpoint = false;
  /// Continue `out` from here.
  std::optional<Checkpoint> checkpoint;
  /// Follow this log instead of a clock.
  std::optional<EventLog> replay;
  /// Train on its nodes.
  Membership* membership = nullptr;
  /// If set, it is asked after each evaluation.
  PausesAfter pauses_after;
  /// Asked when it has paused so.
  std::function<bool()> pause_needs_checkpoint = [] { return true; };
};

/// Runs the actors until the training ends, and leaves its run file. Whatever goes wrong once that
/// file is open comes back as a failed outcome.
Outcome run_session(const Training& training, Launch launch, const Observer& observer);

}  // namespace parasol
