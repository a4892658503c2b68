// The coordinate-wise median and trimmed mean: Yin, Chen, Ramchandran and Bartlett (2018). The
// median of an even number is the mean of the middle two.

#include <algorithm>
#include <utility>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/catalogue.hpp"

namespace parasol {
namespace {

/// Batcher's odd-even merge sort, as the pairs of places that it puts in order. They do not depend
/// on the values, so many coordinates are sorted at once in vector registers.
std::vector<std::pair<std::size_t, std::size_t>> sorting_network(std::size_t n) {
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  for (std::size_t run = 1; run < n; run *= 2) {
    for (std::size_t gap = run; gap > 0; gap /= 2) {
      for (std::size_t first = gap % run; first + gap < n; first += 2 * gap) {
        for (std::size_t low = first; low < std::min(first + gap, n - gap); ++low) {
          if (low / (2 * run) == (low + gap) / (2 * run)) pairs.emplace_back(low, low + gap);
        }
      }
    }
  }
  return pairs;
}

template <class Real>
void write_trimmed_mean(const Vectors& vectors, std::size_t trimmed, const Tensor& result) {
  constexpr std::size_t width = 128;
  const std::size_t n = vectors.size();
  const auto size = static_cast<std::size_t>(result.numel());
  const auto network = sorting_network(n);
  const double share = 1 / static_cast<double>(n - 2 * trimmed);
  std::vector<Real> block(n * width);
  std::vector<double> means(width);
  for (std::size_t first = 0; first < size; first += width) {
    const std::size_t count = std::min(width, size - first);
    for (std::size_t row = 0; row < n; ++row)
      std::copy_n(vectors[row].const_data_ptr<Real>() + first, count, &block[row * width]);
    for (const auto& [low_row, high_row] : network) {
      Real* low = &block[low_row * width];
      Real* high = &block[high_row * width];
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) {
        const Real a = low[i];
        const Real b = high[i];
        low[i] = b < a ? b : a;
        high[i] = a < b ? b : a;
      }
    }
    std::ranges::fill(means, 0);
    for (std::size_t row = trimmed; row < n - trimmed; ++row) {
#pragma omp simd
      for (std::size_t i = 0; i < count; ++i) means[i] += share * block[row * width + i];
    }
    std::copy_n(means.begin(), count, result.data_ptr<Real>() + first);
  }
}

/// Without the `trimmed` least and greatest values of each coordinate.
Tensor trimmed_mean_of(Vectors vectors, std::size_t trimmed) {
  const c10::Device device = vectors.front().device();
  for (Tensor& vector : vectors) vector = on_host(vector);
  const Tensor result = kernels::blank_like(vectors.front());
  if (result.scalar_type() == at::kDouble) {
    write_trimmed_mean<double>(vectors, trimmed, result);
  } else {
    write_trimmed_mean<float>(vectors, trimmed, result);
  }
  return moved_to(result, device);
}

class Median final : public Aggregator {
 public:
  Tensor aggregate(const Vectors& vectors, const RoundContext& /*round*/) const override {
    return trimmed_mean_of(vectors, (vectors.size() - 1) / 2);
  }
};

class TrimmedMean final : public Aggregator {
 public:
  void check(std::int64_t n, std::int64_t f) const override {
    if (n > 2 * f) return;
    throw InputError("trimming {} from each end of {} vectors leaves none: lower aggregator.f", f,
                     n);
  }

  Tensor aggregate(const Vectors& vectors, const RoundContext& round) const override {
    return trimmed_mean_of(vectors, static_cast<std::size_t>(round.f));
  }
};

}  // namespace

AggregatorInfo median_info() {
  return {.name = "median",
          .make = [](const Settings&) { return std::make_unique<Median>(); },
          .coordinatewise = true};
}

AggregatorInfo trimmed_mean_info() {
  return {.name = "trimmed-mean",
          .make = [](const Settings&) { return std::make_unique<TrimmedMean>(); },
          .uses_f = true,
          .coordinatewise = true};
}

}  // namespace parasol
