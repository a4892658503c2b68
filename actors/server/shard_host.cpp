// What a shard offers the rule, as its ServerHost.

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "actors/server/shard.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/stepped.hpp"

namespace parasol {

void Shard::require_whole_vector(const char* what) const {
  if (training_->servers == 1) return;
  throw std::logic_error(fmt::format(
      "a rule with {} cannot be sharded: set its needs_whole_vector, and remove servers", what));
}

std::int64_t Shard::examples_of(int worker) const {
  const int client = state_.workers[worker].client;
  return training_->batches.examples_of(client < 0 ? worker : client);
}

std::int64_t Shard::staleness_of(int worker) const {
  const WorkerRecord& record = state_.workers[worker];
  return record.working ? version() - record.fresh_at : 0;
}

void Shard::abandon_window(int worker) {
  WorkerRecord& record = state_.workers[worker];
  record.working = record.in_step = false;
  state_.clients_at_work.erase(record.client);
  ack_.bytes += std::exchange(record.pulled_bytes, 0);
  std::erase_if(state_.parked, [&](const ParkedPull& pull) { return pull.worker == worker; });
  ++record.generation;
}

void Shard::restart(int worker) {
  if (!state_.workers[worker].working) return;
  abandon_window(worker);
  state_.parked.push_back({.worker = worker});
  newly_parked_ = true;
}

const Layers& Shard::layers() const {
  require_whole_vector("layers()");
  return training_->layers;
}

RandomStream Shard::random() const {
  return RandomStream(training_->batches.seed, index_, Purpose::rule_on_server)
      .branch(state_.progress.commits)
      .branch(version());
}

void Shard::set_centre(Tensor weights) {
  if (!weights.defined() || weights.sizes() != state_.centre.sizes() ||
      weights.scalar_type() != state_.centre.scalar_type() ||
      weights.device() != state_.centre.device()) {
    throw std::invalid_argument(
        "the rule's new centre differs from the old in shape, type or device");
  }
  state_.centre = weights.contiguous();
  ++state_.progress.version;
  if (training_->planar()) ack_.path.push_back(state_.centre);
}

void Shard::add(const Tensor& delta, double scale) {
  if (!delta.defined() || !delta.is_same(in_hand_.delta) ||
      !state_.centre.is_same(in_hand_.centre)) {
    return ServerHost::add(delta, scale);
  }
  apply(kernels::scaled_update(in_hand_, scale));
}

void Shard::apply(const kernels::CentreUpdate& update) {
  set_centre(update.next);
  measured_ = update;
}

void Shard::damped_step(const Tensor& gradient, double factor) {
  set_centre(
      stepped(*training_->optimizer, state_.centre, gradient, factor * lr(), state_.optimizer));
}

void Shard::outer_step(const Tensor& delta, std::string_view optimizer, double lr,
                       const Settings::Map& settings) {
  const OptimizerInfo& info = local_optimizer(optimizer);
  const auto made = info.make(Settings::checked(info.settings, settings, info.name));
  if (!made->elementwise()) require_whole_vector("such an optimizer");
  ObjectiveInfo facts = training_->objective->info();
  facts.maybe_unused.clear();
  made->fit_to(facts);
  set_centre(stepped(*made, state_.centre, delta.neg(), lr, state_.outer));
}

void Shard::defer(Due due, Payload payload) {
  due.id = ++state_.deferrals;
  ack_.dues.push_back(due);
  ack_.bytes += due.bytes;
  state_.deferred.push_back({.due = due, .payload = std::move(payload)});
}

void Shard::set_timer(double seconds, std::int64_t tag) {
  if (std::isnan(seconds) || seconds < 0 || seconds >= 1e9)
    throw std::invalid_argument(fmt::format("the rule sets a timer of {} seconds", seconds));
  defer({.seconds = seconds}, {.tensor = {}, .tag = tag});
}

void Shard::send(int from, int to, Payload payload) {
  require_whole_vector("send()");
  if (from == to || std::min(from, to) < top || std::max(from, to) >= training_->regions ||
      !payload.tensor.defined()) {
    throw std::invalid_argument(fmt::format(
        "the rule sends from {} to {}: send a tensor between two servers, of {} regions or the top",
        from, to, training_->regions));
  }
  const Due due{.from = from, .to = to, .bytes = payload.bytes()};
  defer(due, std::move(payload));
}

bool Shard::holds_commit_of(int worker) const {
  return state_.workers[worker].status.has_held_commit;
}

bool Shard::holds_commit_of_every_live_worker() const {
  return state_.workers.live_without_held_commit() == 0;
}

std::vector<Commit> Shard::take_held() {
  auto held = std::exchange(state_.held, {});
  state_.held_samples = 0;
  for (const Commit& commit : held) {
    state_.workers.set(commit.worker, &WorkerStatus::has_held_commit, false);
    took_commits_ = took_commits_ || commit.last;
  }
  std::ranges::stable_sort(held, {}, &Commit::worker);
  training_->robustness.on_round(held, state_.centre, version(), state_.robust);
  return held;
}

void Shard::record(std::string_view metric, double value) {
  const auto& declared = training_->rule_info.metrics;
  const auto found = std::ranges::find(declared, metric, &Metric::name);
  if (found == declared.end()) {
    throw std::logic_error(fmt::format("the rule records '{}': add it to its metrics", metric));
  }
  ack_.commit.metrics[static_cast<std::size_t>(found - declared.begin())] = value;
}

}  // namespace parasol
