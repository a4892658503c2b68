#pragma once

// How well a trial has done, by a tuning's criterion.

#include <filesystem>
#include <optional>
#include <vector>

#include "experiments/sweeps/sweep.hpp"

namespace parasol {

/// A trial's evaluations so far.
struct TrialCurve {
  std::filesystem::path file{};
  std::vector<double> times{};
  std::vector<double> samples{};
  std::vector<double> values{};
  /// When it first met the tuning's target.
  std::optional<double> time_to_target{};
  /// These two say how small an error the metric resolves.
  std::optional<double> labels{};
  bool has_gap = false;
};

TrialCurve read_curve(const Tuning& tuning, const std::filesystem::path& file);

/// False without a target.
bool meets_target(const Tuning& tuning, double value);

/// Means over a candidate's trials, turned so that less is better, and compared in this order.
struct Rank {
  double misses = 0;
  double criterion = 0;
  double final_value = 0;

  /// Adds a trial, as if it had ended after that many evaluations.
  void add(const Tuning& tuning, const TrialCurve& curve, std::size_t rows);

  auto operator<=>(const Rank&) const = default;
};

}  // namespace parasol
