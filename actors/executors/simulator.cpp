#include "actors/executors/simulator.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "actors/cluster/durations.hpp"

namespace parasol {

Simulator::Simulator(const ExecutorContext& run, Server& server, std::optional<ExecutorState> saved)
    : run_(run),
      network_(run.cluster, run.training.rule_info.regional_servers),
      deadline_(std::isinf(run.training.budget.seconds)
                    ? std::numeric_limits<Nanoseconds>::max()
                    : to_nanoseconds(run.training.budget.seconds)),
      scheduler_(run, server, *this) {
  if (saved) {
    restore(std::move(*saved));
  } else {
    schedule_absences();
  }
}

void Simulator::run_until_halted() {
  scheduler_.run_until_halted([this] { advance(); });
}

void Simulator::schedule_absences() {
  for (const Interval& absence : run_.cluster.absences) {
    const bool returns = std::isfinite(absence.until);
    if (absence.from > 0) {
      schedule(to_nanoseconds(absence.from), Lost{.worker = absence.worker, .returns = returns});
    }
    if (returns) schedule(to_nanoseconds(absence.until), Join{.worker = absence.worker});
  }
}

void Simulator::restore(ExecutorState state) {
  now_ = state.now;
  network_.occupancy() = std::move(state.occupancy);
  for (Event& event : state.events) {
    const auto* trained = std::get_if<Trained>(&event.message);
    if (trained != nullptr && run_.worker(trained->worker).is_current(*trained)) {
      scheduler_.begin_job(run_.worker(trained->worker).job(), event.due);
    }
    schedule(event.due, std::move(event.message));
  }
}

std::optional<ExecutorState> Simulator::save() {
  ExecutorState state{.now = now_, .occupancy = network_.occupancy()};
  for (const auto& [key, message] : events_) {
    state.events.push_back({.due = std::get<0>(key), .message = message});
  }
  return state;
}

void Simulator::send(Message message) {
  // Peers' starts and events are our bookkeeping, and no part of the cluster that is simulated.
  const Nanoseconds due = holds_any<PeerStart, PeerEvent>(message) ? now_ : carry(message);
  schedule(due, std::move(message));
}

void Simulator::await_regions() {
  const Training& training = run_.training;
  const Nanoseconds sent = now_;
  std::set<int> regions;
  const auto bytes = static_cast<std::int64_t>(training.model_bytes());
  for (int worker = 0; training.rule_info.regional_servers && worker < training.workers();
       ++worker) {
    if (const int region = run_.cluster.region_of(worker); regions.insert(region).second)
      now_ = std::max(now_, network_.between_servers(region, ServerHost::top, sent, bytes).due);
  }
}

Passage Simulator::with_link_of(const Client& client, Passage passage, std::int64_t bytes) const {
  if (client.id < 0) return passage;
  const double own = run_.training.population.transfer_seconds(client.id, bytes);
  return {.due = later(passage.due, own), .transfer_seconds = passage.transfer_seconds + own};
}

Nanoseconds Simulator::carry(Message& message) {
  const int shards = run_.training.servers;
  Passage passage;
  std::int64_t bytes = 0;
  if (auto* due = std::get_if<Due>(&message)) {
    if (due->is_timer()) return later(now_, std::exchange(due->seconds, 0));
    passage = network_.between_servers(due->from, due->to, now_, due->bytes);
  } else if (auto* direct = std::get_if<PeerMessage>(&message)) {
    passage = network_.from_peer(direct->from, direct->worker, now_, direct->bytes());
    direct->transfer = passage.transfer_seconds;
  } else if (auto* centre = std::get_if<Centre>(&message)) {
    for (int shard = 0; shard < shards; ++shard) bytes = std::max(bytes, centre->bytes(shard));
    passage = with_link_of(centre->client, network_.download(centre->worker, now_, bytes), bytes);
    centre->transfer += passage.transfer_seconds;
  } else if (auto* push = std::get_if<Push>(&message)) {
    for (int shard = 0; shard < shards && !push->diverged(); ++shard) {
      bytes = std::max(bytes, push->slice(shard).bytes());
    }
    passage =
        with_link_of(push->client, network_.upload(push->worker, now_, bytes, 1.0 / shards), bytes);
    push->transfer = passage.transfer_seconds;
  } else {
    passage = network_.upload(worker_of(message), now_, 0, 0);
    std::get<Pull>(message).transfer = passage.transfer_seconds;
  }
  return passage.due;
}

Simulator::Window Simulator::time_window(const WindowJob& job, Nanoseconds start,
                                         std::size_t most_steps) const {
  const Training& training = run_.training;
  const int worker = job.worker();
  Trained trained{.worker = worker, .generation = job.state().generation};
  WindowTiming& timing = trained.timing;
  timing.start = to_seconds(start);

  auto batches = job.planned_batches();
  batches.resize(std::min(batches.size(), most_steps));
  auto [node, step] = job.state().window_key(worker);
  double factor = draw_jitter(run_.cluster, node, step);
  if (job.client() >= 0) factor /= training.population.speed_of(job.client());
  step += job.state().steps_before_stop;
  // Or a worker with a handful of examples would make nearly all commits.
  if (const auto own = training.batches.examples_of(job.part()); own < training.largest_batch)
    factor *= static_cast<double>(training.largest_batch) / static_cast<double>(own);
  double busy = 0;
  for (const std::int64_t samples : batches) {
    const double load = factor * static_cast<double>(samples) *
                        training.rule_info.gradients_per_step /
                        static_cast<double>(training.batches.batch_size);
    const StepTime drawn = draw_step_time(run_.cluster, node, step++);
    busy += load * drawn.busy;
    timing.computing += stretched(run_.cluster, worker, timing.start + timing.computing,
                                  load * (drawn.busy + drawn.slowed));
    trained.step_times.push_back(to_seconds(later(start, timing.computing)));
  }
  // A window that took no time would let its worker run for ever at one instant.
  const Nanoseconds due = std::max(later(start, timing.computing), start + 1);
  busy = std::min(busy, timing.computing);
  timing.slowed = timing.computing - busy;
  timing.computing = to_seconds(due - start);
  return {.trained = std::move(trained), .due = due, .core_free = later(start, busy)};
}

void Simulator::train(const std::shared_ptr<WindowJob>& job) {
  // A window that may end early is due after one step, and then moves to its true end.
  const std::size_t steps = run_.training.rule->may_end_windows() ? 1 : SIZE_MAX;
  Window window = time_window(*job, network_.next_free_core(now_), steps);
  network_.occupy_core(window.core_free);
  scheduler_.begin_job(job, window.due);
  schedule(window.due, std::move(window.trained));
}

bool Simulator::move_to_true_end(const Trained& trained) {
  const WindowJob& job = *run_.worker(trained.worker).job();
  const std::size_t steps = job.state().steps_of_job().size();
  if (steps <= trained.step_times.size()) return false;
  Window window = time_window(job, to_nanoseconds(trained.timing.start), steps);
  schedule(std::max(window.due, now_), std::move(window.trained));
  return true;
}

void Simulator::schedule(Nanoseconds due, Message&& message) {
  // A peer's event must come before those of the messages that it caused. A timer runs out after
  // all that arrives at the same time.
  int rank = std::holds_alternative<PeerEvent>(message) ? -1 : worker_of(message);
  if (const auto* own = std::get_if<Due>(&message); own != nullptr && own->is_timer())
    rank = std::numeric_limits<int>::max();
  const Key key(due, rank, scheduled_++);
  events_.emplace(key, std::move(message));
}

void Simulator::advance() {
  if (events_.empty()) throw std::logic_error("deadlock: nothing is left to happen");
  const auto [due, worker, sequence] = events_.begin()->first;
  const auto* window = std::get_if<Trained>(&events_.begin()->second);
  if (window != nullptr && !run_.worker(worker).is_current(*window)) {
    events_.erase(events_.begin());
    return;
  }
  if (due > deadline_) {
    now_ = deadline_;
    end({.status = Status::finished, .reason = "reached max-time"});
    return;
  }
  if (window != nullptr && !scheduler_.await_job(worker)) return;
  now_ = due;
  const auto event = events_.extract(events_.begin());
  Message& message = event.mapped();
  const auto* trained = std::get_if<Trained>(&message);
  if (trained != nullptr && move_to_true_end(*trained)) return;
  // A peer hears of its crash from the server, like any other input.
  if (std::holds_alternative<Lost>(message) && !run_.training.peer) crash(worker);
  scheduler_.deliver(std::move(message));
}

void Simulator::crash(int worker) {
  std::erase_if(events_, [&](const auto& event) {
    const Message& message = event.second;
    return worker_of(message) == worker && !holds_any<Join, Lost>(message);
  });
  scheduler_.deliver(Crash{.worker = worker});
}

}  // namespace parasol
