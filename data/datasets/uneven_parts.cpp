#include "data/datasets/uneven_parts.hpp"

#include <cmath>
#include <numeric>

#include "optimizers/random.hpp"

namespace parasol {

std::vector<double> power_law_shares(int parts, double exponent) {
  const RandomStream ranks(0, 2, Purpose::partition);
  std::vector<double> shares(static_cast<std::size_t>(parts));
  for (int part = 0; part < parts; ++part) {
    shares[part] = std::pow(static_cast<double>(1 + ranks.permuted(part, parts)), -exponent);
  }
  return shares;
}

std::vector<std::int64_t> boundaries_for(std::span<const double> shares, std::int64_t total) {
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  const auto spare = static_cast<double>(total - std::ssize(shares));
  std::vector<std::int64_t> boundaries{0};
  boundaries.reserve(shares.size() + 1);
  double so_far = 0;
  for (const double next : shares) {
    so_far += next;
    boundaries.push_back(std::ssize(boundaries) + std::llround(so_far / sum * spare));
  }
  return boundaries;
}

void assign_examples(BatchPlan& plan, std::span<const std::int64_t> examples,
                     std::span<const int> owners) {
  // A counting sort. Filled from the back, each part's end moves down to its beginning.
  std::vector<std::int64_t> ends(static_cast<std::size_t>(plan.parts()) + 1);
  for (const int owner : owners) ++ends[owner];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<std::int64_t> listed(examples.size());
  for (std::size_t i = examples.size(); i-- > 0;) listed[--ends[owners[i]]] = examples[i];
  plan.boundaries = std::move(ends);
  plan.partition = Partition::listed;
  plan.listed = std::make_shared<std::vector<std::int64_t>>(std::move(listed));
}

}  // namespace parasol
