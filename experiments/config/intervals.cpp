#include "experiments/config/intervals.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr double latest_seconds = 1e9;

std::optional<double> parse_time(std::string_view text) {
  const auto time = parse_real(text);
  return time && *time >= 0 && *time <= latest_seconds ? time : std::nullopt;
}

/// WORKER@FROM, which never ends, or WORKER@FROM..UNTIL.
std::optional<Interval> parse_interval(std::string_view text, int workers) {
  const auto parts = split(text, '@');
  if (parts.size() != 2) return std::nullopt;
  const std::string_view times = parts[1];
  const auto dots = times.find("..");
  const auto worker = parse_integer(parts[0]);
  const auto from = parse_time(times.substr(0, dots));
  const auto until = dots == std::string_view::npos ? never : parse_time(times.substr(dots + 2));
  if (!worker || *worker < 0 || *worker >= workers || !from || !until || *until <= *from ||
      times.find("...") != std::string_view::npos) {
    return std::nullopt;
  }
  return Interval{.worker = static_cast<int>(*worker), .from = *from, .until = *until};
}

template <class Accept>
std::vector<Interval> parse_list(const Settings& cluster, const char* name, int workers,
                                 const char* form, Accept accept) {
  std::vector<Interval> intervals;
  if (!cluster.has(name)) return intervals;
  for (const auto& item : split(cluster.text(name), ',')) {
    const auto interval = parse_interval(item, workers);
    if (!interval || !accept(*interval)) {
      throw InputError("cluster.{} cannot be '{}': give {}, with a worker from 0 to {}", name, item,
                       form, workers - 1);
    }
    intervals.push_back(*interval);
  }
  return intervals;
}

std::vector<Interval> in_order(std::vector<Interval> intervals, const char* names) {
  std::ranges::sort(intervals, {}, [](const Interval& interval) {
    return std::tuple(interval.worker, interval.from);
  });
  const auto clash =
      std::ranges::adjacent_find(intervals, [](const Interval& a, const Interval& b) {
        return a.worker == b.worker && b.from <= a.until;
      });
  if (clash != intervals.end()) {
    throw InputError("in {}, worker {}'s intervals overlap at {} s: leave a gap between them",
                     names, clash->worker, std::next(clash)->from);
  }
  return intervals;
}

}  // namespace

std::vector<Interval> parse_pauses(const Settings& cluster, int workers) {
  return in_order(parse_list(cluster, "pause", workers, "WORKER@FROM..UNTIL in rising seconds",
                             [](const Interval& interval) { return interval.until != never; }),
                  "cluster.pause");
}

std::vector<Interval> parse_absences(const Settings& cluster, int workers) {
  auto intervals = parse_list(cluster, "crash", workers,
                              "WORKER@TIME or WORKER@TIME..RETURN in rising seconds above 0",
                              [](const Interval& interval) { return interval.from > 0; });
  const auto is_moment = [](const Interval& interval) { return interval.until == never; };
  for (const Interval& join : parse_list(cluster, "join", workers, "WORKER@SECONDS", is_moment)) {
    if (join.from > 0) intervals.push_back({.worker = join.worker, .from = 0, .until = join.from});
  }
  return in_order(std::move(intervals), "cluster.join and cluster.crash");
}

}  // namespace parasol
