#include "data/datasets/label_partitions.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "optimizers/input_error.hpp"
#include "optimizers/random.hpp"

namespace parasol {
namespace {

using Rows = std::vector<std::int64_t>;

constexpr int most_draws = 100;

/// Each class's examples, shuffled.
std::map<std::int64_t, Rows> by_class(const BatchPlan& plan, std::span<const std::int64_t> labels) {
  const RandomStream deal(plan.seed, 0, Purpose::partition);
  std::map<std::int64_t, Rows> classes;
  for (std::int64_t place = 0; place < plan.examples; ++place) {
    const std::int64_t example = deal.permuted(place, plan.examples);
    classes[labels[static_cast<std::size_t>(example)]].push_back(example);
  }
  return classes;
}

/// The logarithm of a gamma variate, which itself would underflow for a small shape. Marsaglia and
/// Tsang's method, for shape + 1, times a uniform variate to the power 1 / shape.
double log_gamma_variate(const RandomStream& random, double shape) {
  const double d = shape + 2.0 / 3;
  for (std::int64_t counter = 1;; counter += 2) {
    const double x = random.normal(counter);
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(random.uniform(counter + 1)) < x * x / 2 + d * (1 - v + std::log(v))) {
      return std::log(d * v) + std::log(random.uniform(0)) / shape;
    }
  }
}

/// The running sums of the workers' shares. The last is 1.
std::vector<double> dirichlet_cuts(const RandomStream& random, int workers, double alpha) {
  std::vector<double> cuts;
  cuts.reserve(static_cast<std::size_t>(workers));
  for (int worker = 0; worker < workers; ++worker) {
    cuts.push_back(log_gamma_variate(random.branch(worker), alpha));
  }
  const double top = std::ranges::max(cuts);
  double total = 0;
  for (double& cut : cuts) cut = total += std::exp(cut - top);
  for (double& cut : cuts) cut /= total;
  return cuts;
}

}  // namespace

void partition_by_label(BatchPlan& plan, std::span<const std::int64_t> labels) {
  Rows listed;
  for (const auto& [label, rows] : by_class(plan, labels)) {
    listed.insert(listed.end(), rows.begin(), rows.end());
  }
  plan.partition = Partition::listed;
  plan.listed = std::make_shared<Rows>(std::move(listed));
}

void partition_by_dirichlet(BatchPlan& plan, std::span<const std::int64_t> labels, double alpha) {
  const auto classes = by_class(plan, labels);
  for (int draw = 0; draw < most_draws; ++draw) {
    const RandomStream random = RandomStream(plan.seed, 1, Purpose::partition).branch(draw);
    std::vector<Rows> parts(static_cast<std::size_t>(plan.parts()));
    for (const auto& [label, rows] : classes) {
      const auto cuts = dirichlet_cuts(random.branch(label), plan.parts(), alpha);
      auto first = rows.begin();
      for (std::size_t worker = 0; worker < parts.size(); ++worker) {
        const auto end =
            rows.begin() + std::llround(cuts[worker] * static_cast<double>(rows.size()));
        parts[worker].insert(parts[worker].end(), first, end);
        first = end;
      }
    }
    if (std::ranges::any_of(parts, &Rows::empty)) continue;
    Rows listed;
    plan.boundaries = {0};
    for (const Rows& part : parts) {
      listed.insert(listed.end(), part.begin(), part.end());
      plan.boundaries.push_back(std::ssize(listed));
    }
    plan.partition = Partition::listed;
    plan.listed = std::make_shared<Rows>(std::move(listed));
    return;
  }
  throw InputError(
      "with data.alpha {}, each of {} draws left a worker without examples: raise it, or use fewer "
      "workers",
      alpha, most_draws);
}

}  // namespace parasol
