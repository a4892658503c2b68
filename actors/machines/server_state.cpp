#include "actors/machines/server_state.hpp"

#include <algorithm>

#include <ATen/ops/where.h>
#include <fmt/ranges.h>

namespace parasol {

void ServerState::count_commit(const Commit& commit, int part, const WindowTiming& timing) {
  roster[part].cursor.position += commit.samples;
  roster[part].borrowed_samples -= commit.samples;
  Seat& seat = roster[commit.worker];
  seat.borrowed_samples += commit.samples;
  seat.steps += commit.steps;
  ++seat.commits;
  seat.seconds.computing += timing.computing;
  seat.seconds.waiting += timing.waiting;
  seat.seconds.transfer += timing.transfer;
  seat.idle_since = timing.start + timing.computing;
  ++progress.commits;
  progress.samples += commit.samples;
  progress.staleness_sum += commit.staleness;
}

void ServerState::take_buffers(const Tensor& theirs) {
  const auto voices = std::min<std::int64_t>(roster.live(), progress.commits + 1);
  // A constant buffer, such as a mask, may hold infinities.
  buffers = voices <= 1 ? theirs
                        : at::where(buffers.eq(theirs), theirs,
                                    buffers.lerp(theirs, 1 / static_cast<double>(voices)));
}

Ending ending_of(const Training& training, const ServerState& state) {
  const Roster& roster = state.roster;
  const auto finished = [](const char* reason) { return Ending{Status::finished, reason}; };
  const char* whole_length = training.analytic() ? "took all steps" : "completed all epochs";
  if (static_cast<double>(state.progress.commits) >= training.budget.commits) {
    return finished("reached max-commits");
  }
  if (static_cast<double>(state.progress.samples) >= training.budget.samples) {
    return finished(training.length_is_shared ? whole_length : "reached max-samples");
  }
  if (training.peer ? state.causes_pending > 0
                    : roster.expected() > 0 || roster.live() > std::ssize(state.parked)) {
    return {};
  }
  if (roster.live() == 0 && roster.retired() > 0) {
    return finished(whole_length);
  }
  if (roster.live() == 0) return {Status::failed, "every worker has crashed, and none returns"};

  std::vector<int> waiting;
  for (int worker = 0; worker < training.workers() && waiting.size() < 10; ++worker) {
    if (roster[worker].standing.live()) waiting.push_back(worker);
  }
  const std::string& rule = training.rule_info.name;
  return {
      Status::failed,
      fmt::format("deadlock: all {} live workers ({}) wait for {}", roster.live(),
                  fmt::join(waiting, ", "),
                  training.peer ? fmt::format("a letter of rule {}, and none is on its way", rule)
                                : fmt::format("rule {} to let them read, and it holds {} commits",
                                              rule, state.held.size()))};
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
  const auto& seats = state.roster.seats();
  const auto gone = std::ranges::count_if(seats, [](const Seat& seat) {
    return !seat.standing.present && !seat.standing.expected && !seat.standing.retired;
  });
  const bool has_parts = !training.analytic() && training.batches.partition != Partition::none;
  if (gone > 0 && training.takeover && state.roster.absent() < training.workers()) {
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
  if (const auto silent = std::ranges::count(seats, 0, &Seat::commits); silent > 0) {
    found.push_back(fmt::format("{} of {} workers had made no commit when the run ended", silent,
                                training.workers()));
  }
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
