#include "experiments/sweeps/ranking.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "data/runfile/run_reader.hpp"
#include "experiments/sweeps/planner.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

double sign_of(const Tuning& tuning) { return tuning.higher_is_better.value_or(false) ? -1 : 1; }

/// The metric, or the error that a PSNR or a score up to 1 stands for. The logarithm of a 0 would
/// outweigh the rest of the curve, so none is below what can be measured: half a label, or the
/// rounding of the first value.
std::vector<double> errors_of(const Tuning& tuning, const TrialCurve& curve,
                              std::vector<double> values) {
  constexpr double usual_labels = 5000;
  const bool higher = sign_of(tuning) < 0;
  const bool is_share = higher && !tuning.metric.ends_with("psnr");
  if (higher) {
    for (double& value : values) value = is_share ? 1 - value : std::pow(10, -value / 10);
  }
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  const double scale = !is_share && values.front() > 0 ? values.front() : 1;
  if (std::ranges::min(values) < -std::sqrt(epsilon) * scale) {
    throw InputError("{} has no logarithm of an error in {}: choose another criterion than area",
                     tuning.metric, curve.file.string());
  }
  const double labels = curve.labels.value_or(usual_labels);
  // A problem's gap is a square of float64 differences, and so resolves far more.
  const double rounding = curve.has_gap ? epsilon * epsilon : epsilon;
  for (double& value : values) value = std::max(value, is_share ? 0.5 / labels : rounding * scale);
  return values;
}

/// The mean over time of their log10, by trapezoids.
double log_area(const std::vector<double>& times, const std::vector<double>& errors) {
  const auto height = [&](std::size_t row) { return std::log10(errors[row]); };
  const double end = times[errors.size() - 1];
  if (end == times.front()) return height(errors.size() - 1);
  double area = 0;
  for (std::size_t row = 1; row < errors.size(); ++row) {
    area += (times[row] - times[row - 1]) * (height(row) + height(row - 1)) / 2;
  }
  return area / (end - times.front());
}

std::optional<double> time_to_target(const Tuning& tuning, const TrialCurve& curve,
                                     std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row) {
    if (meets_target(tuning, curve.values[row])) return curve.times[row];
  }
  return std::nullopt;
}

}  // namespace

TrialCurve read_curve(const Tuning& tuning, const std::filesystem::path& file) {
  const RunReader run(file);
  auto evals = run.columns("evals", {"time", "samples", tuning.metric});
  TrialCurve curve{.file = file,
                   .times = std::move(evals[0]),
                   .samples = std::move(evals[1]),
                   .values = std::move(evals[2]),
                   .has_gap = run.has("evals/gap")};
  curve.time_to_target = time_to_target(tuning, curve, curve.values.size());
  if (run.has_attribute("val_labels")) curve.labels = run.number("val_labels");
  return curve;
}

bool meets_target(const Tuning& tuning, double value) {
  return tuning.target && sign_of(tuning) * value <= sign_of(tuning) * *tuning.target;
}

void Rank::add(const Tuning& tuning, const TrialCurve& curve, std::size_t rows) {
  // A NaN would leave the candidates without an order.
  const auto ordered = [](double value) { return std::isnan(value) ? never : value; };
  const double last = sign_of(tuning) * curve.values.at(rows - 1);
  double own = last;
  if (tuning.criterion == Criterion::area) {
    std::vector<double> values = curve.values;
    values.resize(rows);
    own = log_area(curve.times, errors_of(tuning, curve, std::move(values)));
  } else if (tuning.criterion == Criterion::time_to_target) {
    const auto time = time_to_target(tuning, curve, rows);
    misses += time ? 0 : 1;
    own = time.value_or(0);
  }
  const auto trials = static_cast<double>(tuning.seeds.size());
  criterion += ordered(own) / trials;
  final_value += ordered(last) / trials;
}

}  // namespace parasol
