#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "actors/protocol/context.hpp"
#include "actors/protocol/rows.hpp"
#include "actors/protocol/stop_reason.hpp"
#include "actors/protocol/training.hpp"
#include "actors/server/client_states.hpp"
#include "actors/server/deferred_queue.hpp"
#include "actors/server/worker_table.hpp"

namespace parasol {

/// A pull that the rule has not yet allowed.
struct ParkedPull {
  int worker = 0;
  /// False for the pull that comes between a window and its commit.
  bool starts_window = true;
  double transfer = 0;
};

/// What the server knows of one peer.
struct PeerRecord {
  /// The events that are logged, and the number of the last in which its replica moved.
  std::int64_t events = 0;
  std::int64_t moved_at = 0;
  /// As of that event. A large one stays on its node until it is needed.
  Tensor replica;

  bool replica_is_elsewhere() const { return moved_at > 0 && !replica.defined(); }
};

struct PeerLog {
  std::vector<PeerRecord> peers;
  /// The messages, jobs and starts that have no event yet.
  std::int64_t causes_pending = 0;
  bool moved_since_evaluation = false;
  /// At the last snapshot: Snapshot::consensus, and the mean's distance from the start.
  double consensus = 0;
  double travelled = 0;
};

/// Of one shard, or of a PeerServer.
struct ServerState {
  Tensor centre;
  std::uint32_t hash = 0;
  OptimizerState optimizer;
  TensorStore store;
  WorkerTable workers;
  std::vector<Commit> held;
  std::vector<ParkedPull> parked;
  Progress progress;
  /// The epochs or steps now in force; a resumed run may raise them.
  double length = never;
  std::int64_t held_samples = 0;
  /// Committed samples that are not held: the server's place in the schedule.
  std::int64_t settled_samples = 0;
  /// The counts at the last evaluation.
  Progress evaluated{.version = -1};
  /// The counts when the first worker retired; no commits if none has.
  Progress first_retirement;
  /// The model's, on shard 0.
  Tensor buffers;
  int lent_parts = 0;
  /// The workers that have made a commit.
  int committers = 0;
  /// On shard 0: the next evaluation's Snapshot::earlier.
  std::vector<Snapshot> unevaluated;
  /// And how many there have been.
  DeferredQueue deferred;
  std::int64_t deferrals = 0;
  /// Those in a row that came while time stood still or all workers waited, and answered nobody.
  std::int64_t idle_dues = 0;
  std::int64_t answers = 0;
  /// Of ServerHost::outer_step().
  OptimizerState outer;
  RobustState robust;
  /// The windows that have ended in this round, with a commit or without.
  std::int64_t windows_in_round = 0;

  // With a population.
  ClientStates client_states;
  std::set<int> clients_at_work;
  /// How far an asynchronous rule has come through the cohorts, in clients.
  std::int64_t draws = 0;
  /// Since the last commit.
  std::int64_t misses_in_a_row = 0;

  /// A PeerServer's.
  PeerLog peer_log;

  /// `part` is the worker whose data the commit was trained on.
  void count_commit(const Commit& commit, int part, const WindowTiming& timing);
  void retire(int worker);
  /// A round is as many windows as there are workers at work. Under a barrier, it also lasts until
  /// the rule has taken its commits, and ends then. Returns whether one has ended.
  bool end_round_if_over(bool has_barrier, bool took_commits);
  /// Moves the buffers towards a worker's, so that all live workers together replace them once.
  void take_buffers(const Tensor& theirs);
};

/// One for each shard, before version 0 is served. `absent` workers will join later.
std::vector<ServerState> initial_states(const Training& training, const std::vector<int>& absent);

/// The model's buffers stay on the host.
void to_device(ServerState& state, c10::Device device);

/// Things that make the finished run's result misleading, each as a sentence for the user.
std::vector<std::string> distortions(const Training& training, const ServerState& state);

}  // namespace parasol
