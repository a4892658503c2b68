#include "actors/cluster/durations.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <stdexcept>

#include "optimizers/random.hpp"

namespace parasol {
namespace {

/// With mean 1.
double draw_factor(const Cluster& cluster, int worker, std::int64_t step) {
  const RandomStream random(cluster.seed, worker, Purpose::step_time);
  const double shape = cluster.shape;
  switch (cluster.distribution) {
    case Cluster::Distribution::lognormal:
      return std::exp(shape * random.normal(step) - shape * shape / 2);
    case Cluster::Distribution::exponential:
      return -std::log(random.uniform(step));
    case Cluster::Distribution::half_normal:
      return std::abs(random.normal(step)) * std::sqrt(std::numbers::pi / 2);
    case Cluster::Distribution::pareto:
      return (shape - 1) / shape * std::pow(random.uniform(step), -1 / shape);
    case Cluster::Distribution::constant:
      break;
  }
  return 1;
}

bool straggles(const Cluster& cluster, int worker, std::int64_t period) {
  return RandomStream(cluster.seed, worker, Purpose::straggler).uniform(period) <
         cluster.straggler_chance;
}

/// A worker's speed at some moment, and until when it is sure to last.
struct Pace {
  double speed = 1;
  double until = std::numeric_limits<double>::infinity();
};

Pace pace_at(const Cluster& cluster, int worker, double time) {
  Pace pace;
  if (!cluster.speeds.empty()) pace.speed = cluster.speeds[static_cast<std::size_t>(worker)];
  if (cluster.straggler_chance > 0) {
    double period = std::floor(time / cluster.straggler_seconds);
    // Rounding can put a period's own end inside it.
    if ((period + 1) * cluster.straggler_seconds <= time) ++period;
    pace.until = (period + 1) * cluster.straggler_seconds;
    if (straggles(cluster, worker, static_cast<std::int64_t>(period))) {
      pace.speed /= cluster.straggler_slowdown;
    }
  }
  for (const Interval& pause :
       std::ranges::equal_range(cluster.pauses, worker, {}, &Interval::worker)) {
    if (time < pause.from) return {.speed = pace.speed, .until = std::min(pace.until, pause.from)};
    if (time < pause.until) return {.speed = 0, .until = pause.until};
  }
  return pace;
}

}  // namespace

StepTime draw_step_time(const Cluster& cluster, int worker, std::int64_t step) {
  if (cluster.traces.empty()) {
    return {.busy = cluster.step_seconds * draw_factor(cluster, worker, step)};
  }
  const auto index = static_cast<std::size_t>(worker);
  const auto& trace = cluster.traces[index % cluster.traces.size()];
  // Workers that share a trace must not march in step.
  const std::uint64_t offset = index < cluster.traces.size()
                                   ? 0
                                   : RandomStream(cluster.seed, worker, Purpose::step_time).bits(0);
  return trace[(offset % trace.size() + static_cast<std::size_t>(step)) % trace.size()];
}

double draw_jitter(const Cluster& cluster, int worker, std::int64_t first_step) {
  if (cluster.jitter == 0) return 1;
  return std::exp(cluster.jitter *
                  RandomStream(cluster.seed, worker, Purpose::jitter).normal(first_step));
}

double draw_server_jitter(const Cluster& cluster, int worker, std::int64_t nanoseconds) {
  // No step has a negative number.
  return draw_jitter(cluster, worker, -1 - nanoseconds);
}

double stretched(const Cluster& cluster, int worker, double start, double work) {
  // Bounds the walk when a step spans absurdly many straggler periods.
  constexpr int most_changes = 10'000'000;
  double time = start;
  for (int changes = 0; changes < most_changes; ++changes) {
    const Pace pace = pace_at(cluster, worker, time);
    if (pace.speed > 0 && work <= (pace.until - time) * pace.speed) {
      return (time - start) + work / pace.speed;
    }
    work -= (pace.until - time) * pace.speed;
    time = pace.until;
  }
  throw std::runtime_error(
      "one step spans millions of straggler periods: raise cluster.straggler-seconds");
}

bool missed_all_stragglers(const Cluster& cluster, int workers, double end) {
  constexpr double most_draws = 1e6;
  const double periods = std::ceil(end / cluster.straggler_seconds);
  if (cluster.straggler_chance == 0 || periods * workers > most_draws) return false;
  for (std::int64_t period = 0; period < static_cast<std::int64_t>(periods); ++period) {
    for (int worker = 0; worker < workers; ++worker) {
      if (straggles(cluster, worker, period)) return false;
    }
  }
  return true;
}

}  // namespace parasol
