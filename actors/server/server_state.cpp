#include "actors/server/server_state.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include <ATen/ops/where.h>
#include <fmt/ranges.h>

#include "actors/protocol/slices.hpp"
#include "actors/protocol/to_device.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {
namespace {

bool has_own_parts(const Training& training) {
  return training.has_examples() && training.batches.partition != Partition::none &&
         !training.has_clients();
}

/// Where workers hold different data, one that trains far more than its share decides the result.
std::optional<std::string> skew_of(const Training& training, const ServerState& state) {
  const BatchPlan& batches = training.batches;
  if (!has_own_parts(training)) return std::nullopt;
  for (int worker = 0; worker < training.workers(); ++worker) {
    const double trained = static_cast<double>(state.workers[worker].cursor.position) /
                           static_cast<double>(state.progress.samples);
    const double held =
        static_cast<double>(batches.examples_of(worker)) / static_cast<double>(batches.examples);
    if (trained > 0.5 && trained > 3 * held) {
      return fmt::format(
          "{:.0f}% of the samples came from worker {}, which has {:.0f}% of the data; --epochs "
          "with --retire gives each its share",
          100 * trained, worker, 100 * held);
    }
  }
  return std::nullopt;
}

}  // namespace

void ServerState::count_commit(const Commit& commit, int part, const WindowTiming& timing) {
  workers[part].cursor.position += commit.samples;
  workers[part].borrowed_samples -= commit.samples;
  WorkerRecord& record = workers[commit.worker];
  record.borrowed_samples += commit.samples;
  record.steps += commit.steps;
  workers.count_commit(commit.worker);
  record.seconds.computing += timing.computing;
  record.seconds.waiting += timing.waiting;
  record.seconds.transfer += timing.transfer;
  if (commit.last) {
    record.idle_since = timing.start + timing.computing;
    ++windows_in_round;
  }
  ++progress.commits;
  progress.samples += commit.samples;
  progress.labels += commit.labels;
  progress.staleness_sum += commit.staleness;
}

void ServerState::retire(int worker) {
  workers.set(worker, &WorkerStatus::retired, true);
  workers[worker].answers_at_retirement = answers;
  if (first_retirement.commits == 0) first_retirement = progress;
}

bool ServerState::end_round_if_over(bool has_barrier, bool took_commits) {
  const bool all_came = windows_in_round >= std::max(1, workers.live() + workers.sitting_out());
  const bool is_over = has_barrier ? took_commits || (all_came && held.empty()) : all_came;
  if (!is_over) return false;
  windows_in_round = 0;
  ++progress.rounds;
  return true;
}

void ServerState::take_buffers(const Tensor& theirs) {
  const auto voices = std::min<std::int64_t>(workers.live(), progress.commits + 1);
  // A constant buffer, such as a mask, may hold infinities.
  buffers = voices <= 1 ? theirs
                        : at::where(buffers.eq(theirs), theirs,
                                    buffers.lerp(theirs, 1 / static_cast<double>(voices)));
}

std::vector<ServerState> initial_states(const Training& training, const std::vector<int>& absent) {
  std::vector<WorkerRecord> records(static_cast<std::size_t>(training.workers()));
  for (const int worker : absent) {
    records.at(static_cast<std::size_t>(worker)).status = {.present = false, .expected = true};
  }
  const Tensor weights = training.objective->initial_weights();
  std::vector<ServerState> states;
  for (int shard = 0; shard < training.servers; ++shard) {
    ServerState& state = states.emplace_back();
    state.centre = training.servers == 1 ? weights : slice_of(training, weights, shard).clone();
    state.hash = kernels::fingerprint(state.centre).hash;
    state.workers = WorkerTable(records);
  }
  states.front().buffers = training.objective->initial_buffers();
  return states;
}

void to_device(ServerState& state, c10::Device device) {
  if (device.is_cpu()) return;
  const TensorVisitor visit = mover_to(device);
  visit(state.centre);
  for_each_tensor(state.optimizer.moments, visit);
  for_each_tensor(state.outer.moments, visit);
  for_each_tensor(state.store, visit);
  for_each_tensor(state.robust.stores, visit);
  for (Deferred& deferred : state.deferred.all()) for_each_tensor(deferred.payload, visit);
  for (Commit& commit : state.held) for_each_tensor(commit, visit);
  for (int worker = 0; worker < std::ssize(state.workers.records()); ++worker) {
    visit(state.workers[worker].served);
  }
  for (PeerRecord& record : state.peer_log.peers) visit(record.replica);
}

std::vector<std::string> distortions(const Training& training, const ServerState& state) {
  std::vector<std::string> found;
  const Progress& first = state.first_retirement;
  const Progress& last = state.progress;
  // One last commit from each of the others is how every such run ends.
  if (first.commits > 0 && last.commits - first.commits > training.workers() &&
      first.time < 0.8 * last.time) {
    found.push_back(fmt::format(
        "the first worker retired {:.0f}% into the run, so the rest had fewer workers and lower "
        "staleness; --retire false keeps all of them working",
        100 * first.time / last.time));
  }
  const auto& records = state.workers.records();
  const auto gone = std::ranges::count_if(records, [](const WorkerRecord& record) {
    return !record.status.present && !record.status.expected && !record.status.retired;
  });
  const bool has_parts = has_own_parts(training);
  if (gone > 0 && training.takeover && state.workers.absent() < training.workers()) {
    found.push_back(fmt::format("{} of {} workers were lost, so the rest trained with fewer", gone,
                                training.workers()));
  } else if (gone > 0 && (has_parts || state.length != never)) {
    found.push_back(fmt::format("{} of {} workers crashed for good, and nobody took over their {}",
                                gone, training.workers(), has_parts ? "data" : "remaining steps"));
  }
  if (last.version == 0) {
    found.emplace_back(
        "the run ended before its first update, so its result is the untrained model");
  }
  if (const auto silent = std::ranges::count(records, 0, &WorkerRecord::commits); silent > 0) {
    found.push_back(fmt::format("{} of {} workers had made no commit when the run ended", silent,
                                training.workers()));
  }
  if (training.has_examples() && last.first_loss > 0 && last.steps > 50 &&
      last.loss > 2 * last.first_loss) {
    found.push_back(fmt::format("the workers' loss rose from {:.3g} to {:.3g}; try a lower lr",
                                last.first_loss, last.loss));
  }
  if (training.rule_info.regional_servers && last.version < std::int64_t{10} * training.regions) {
    found.push_back(fmt::format(
        "the top server had only {} updates, so its result lags behind the regions'; train longer, "
        "or have them send more often",
        last.version));
  }
  if (const PeerLog& log = state.peer_log; 2 * std::sqrt(log.consensus) > log.travelled) {
    found.push_back(fmt::format(
        "the peers disagree: they lie {:.3g} from their mean, which has moved by {:.3g}; mix more, "
        "with more edges, less compression or another rule.consensus-step, or lower lr",
        std::sqrt(log.consensus), log.travelled));
  }
  if (state.robust.outnumbered > 0) {
    found.push_back(
        fmt::format("in {} of {} rounds, more commits were faulty than the aggregator is sure to "
                    "withstand: over its f, or half of the commits or buckets",
                    state.robust.outnumbered, state.robust.rounds));
  }
  if (!training.discards_short_round && !state.held.empty() &&
      !training.robustness.is_too_short(std::ssize(state.held))) {
    found.push_back(fmt::format(
        "the rule still held {} commits at the end; apply them in on_finish()", state.held.size()));
  }
  if (10 * last.missed_deadlines > last.commits) {
    found.push_back(fmt::format(
        "{} of {} clients missed their deadline, so the result favours the small and fast ones",
        last.missed_deadlines, last.missed_deadlines + last.commits));
  }
  if (const auto skew = skew_of(training, state)) found.push_back(*skew);
  if (training.discards_short_round && 20 * state.held_samples > last.samples) {
    found.push_back(fmt::format(
        "the budget ended inside a round, so the result leaves out {} of the {} samples; a shorter "
        "window loses less",
        state.held_samples, last.samples));
  }
  const std::int64_t horizon = training.schedule.horizon;
  const std::int64_t overshoot = training.window * training.batches.batch_size;
  if (training.schedule.ends_at_zero() && last.samples > horizon + overshoot) {
    found.push_back(
        fmt::format("the learning rate was 0 after {} of the {} samples; raise schedule.samples",
                    horizon, last.samples));
  }
  return found;
}

}  // namespace parasol
