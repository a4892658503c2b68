// How a shard hands out the population's clients, and goes on without those that fail.

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "actors/server/shard.hpp"

namespace parasol {

const std::vector<int>& Shard::cohort(std::int64_t round) {
  if (std::exchange(cohort_round_, round) != round)
    cohort_ = training_->population.cohort(round, workers());
  return cohort_;
}

Client Shard::draw_client(int worker) {
  WorkerRecord& record = state_.workers[worker];
  const auto draw = [&](std::int64_t round, std::int64_t place) {
    record.client = cohort(round)[static_cast<std::size_t>(place)];
    record.client_round = round;
    return state_.clients_at_work.insert(record.client).second;
  };
  if (rule_->synchronous()) {
    draw(state_.progress.rounds, worker);
  } else {
    // The same cohorts, one client after another. One that is still at work is passed over.
    for (bool is_free = false; !is_free; ++state_.draws)
      is_free = draw(state_.draws / workers(), state_.draws % workers());
  }
  record.answer = state_.answers;
  return state_.client_states.find(record.client, record.client_round);
}

bool is_lost(const Training& training, const Push& push) {
  return push.client.id >= 0 && training.population.drops_out(push.client.id, push.client.round);
}

void Shard::release_client(const Push& push) {
  state_.clients_at_work.erase(push.client.id);
  state_.misses_in_a_row = 0;
  // State that the server has not heard of would set the two apart for good.
  if (is_lost(*training_, push)) {
    ++state_.progress.dropouts;
  } else if (!training_->robustness.is_faulty(push.worker)) {
    state_.client_states.keep(push.client);
  }
}

void Shard::go_without_client(int worker) {
  if (rule_->synchronous()) {
    state_.workers.set(worker, &WorkerStatus::sits_out, true);
  } else {
    state_.parked.push_back({.worker = worker});
    newly_parked_ = true;
  }
}

void Shard::set_deadline() {
  const auto is_deadline = [](const Deferred& deferred) { return deferred.answers > 0; };
  if (training_->population.deadline == never ||
      std::ranges::any_of(state_.deferred.all(), is_deadline))
    return;
  // One timer at a time, for those who began first. Most clients are in time, and need none.
  double first = never;
  std::int64_t answers = 0;
  for (const WorkerRecord& record : state_.workers.records()) {
    if (!record.working || record.served_at > first) continue;
    answers = std::max(record.served_at < first ? 0 : answers, record.answer + 1);
    first = record.served_at;
  }
  if (answers == 0) return;
  defer({.seconds = std::max(0.0, first + training_->population.deadline - time())}, {});
  state_.deferred.back().answers = answers;
}

void Shard::on_deadline(std::int64_t answers) {
  for (int worker = 0; worker < workers(); ++worker) {
    if (!state_.workers[worker].working || state_.workers[worker].answer >= answers) continue;
    abandon_window(worker);
    go_without_client(worker);
    ++state_.progress.missed_deadlines;
    ++state_.misses_in_a_row;
    ++state_.windows_in_round;
  }
  // A budget of samples would never end such a run.
  if (state_.misses_in_a_row >= std::int64_t{100} * workers()) {
    throw std::runtime_error(fmt::format("{} clients in a row missed client.deadline: raise it",
                                         state_.misses_in_a_row));
  }
  after_change();
  set_deadline();
}

}  // namespace parasol
