#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace parasol {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// A stretch of one worker's time, in seconds. `until` may be infinite.
struct Interval {
  int worker = 0;
  double from = 0;
  double until = 0;
};

/// Seconds for one gradient on a full batch.
struct StepTime {
  /// On a core.
  double busy = 0;
  /// Spent waiting on top of that.
  double slowed = 0;
};

/// One way of a connection.
struct Route {
  double latency_seconds = 0;
  double bytes_per_second = never;
};

/// The machines that a run takes place on. The real clock imposes speeds, stragglers and pauses;
/// the rest is for the simulator alone.
struct Cluster {
  enum class Distribution : std::uint8_t { constant, lognormal, exponential, half_normal, pareto };
  static constexpr std::array distribution_names{"constant", "log-normal", "exponential",
                                                 "half-normal", "pareto"};

  std::int64_t seed = 0;

  /// The mean of every distribution.
  double step_seconds = 0.01;
  Distribution distribution = Distribution::constant;
  /// The log-normal's sigma, or Pareto's index.
  double shape = 0;
  /// If not empty, replaces the distribution: each worker's measured steps, played in a loop.
  /// With more workers than traces, the traces are dealt out again.
  std::vector<std::vector<StepTime>> traces{};
  /// Sigma of a log-normal factor on each window.
  double jitter = 0;

  /// By worker; empty if all are 1.
  std::vector<double> speeds{};
  /// In each period of `straggler_seconds`, each worker is slowed down with this chance.
  double straggler_chance = 0;
  double straggler_slowdown = 10;
  double straggler_seconds = 1;
  /// Both are sorted by worker, then time, and a worker's intervals do not overlap.
  std::vector<Interval> pauses{};
  /// One from time 0 is a late join; any other begins with a crash.
  std::vector<Interval> absences{};

  /// Cores that all workers share; 0 gives each its own.
  int cores = 0;
  double latency_seconds = 0;
  /// Of the server's link, in each direction.
  double bytes_per_second = never;
  double server_seconds = 0;
  /// Whether the server works on all the commits that it holds at once, rather than in turn.
  bool processor_sharing = false;
  /// In place of bytes_per_second, towards the server and from it.
  std::optional<double> upload{};
  std::optional<double> download{};

  /// By worker; empty if all are in region 0.
  std::vector<int> regions{};
  int server_region = 0;
  /// If not empty, routes[a][b] is what each machine of region a has to each of region b. They take
  /// the place of the server's link.
  std::vector<std::vector<Route>> routes{};
  /// If not 0, a worker's floating-point operations per second, from which step_seconds follows.
  double flops = 0;

  int region_of(int worker) const {
    return regions.empty() ? 0 : regions[static_cast<std::size_t>(worker)];
  }

  /// For the real clock, where waiting can only slow a worker down.
  void make_speeds_relative() {
    if (speeds.empty()) return;
    const double fastest = std::ranges::max(speeds);
    for (double& speed : speeds) speed /= fastest;
  }

  std::vector<int> absent_at_start() const {
    std::vector<int> workers;
    for (const Interval& absence : absences) {
      if (absence.from == 0) workers.push_back(absence.worker);
    }
    return workers;
  }
};

}  // namespace parasol
