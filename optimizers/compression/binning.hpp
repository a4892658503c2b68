#pragma once

// The quantiser of MuLoCo and SparseLoCo. Its bins span six standard deviations round the values'
// mean, and each stands for the mean of its members. Those means travel first.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "optimizers/compression/bytes.hpp"

namespace parasol {

inline std::int64_t binned_bytes(std::int64_t count, std::int64_t bins, std::int64_t element) {
  return bins * element + bytes_for_bits(count, bits_for(bins));
}

/// `bins` is even.
template <class T>
void put_binned(ByteWriter& packed, std::span<const T> values, std::int64_t bins) {
  const auto count = static_cast<double>(values.size());
  double mean = 0;
  double squares = 0;
  for (const double value : values) mean += value / count;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double half = static_cast<double>(bins) / 2;
  const double width = 3 * std::sqrt(squares / std::max(count - 1, 1.0)) / half;
  const auto bin_of = [&](std::int64_t i) {
    const double place = (values[static_cast<std::size_t>(i)] - mean) / width;
    const double bin = std::isfinite(place) ? std::nearbyint(place) + half : half;
    return static_cast<std::size_t>(std::clamp(bin, 0.0, 2 * half - 1));
  };
  std::vector<std::pair<double, double>> sums(static_cast<std::size_t>(bins));
  for (std::int64_t i = 0; i < std::ssize(values); ++i) {
    auto& [sum, members] = sums[bin_of(i)];
    sum += values[static_cast<std::size_t>(i)];
    ++members;
  }
  for (const auto& [sum, members] : sums) packed.put(static_cast<T>(sum / std::max(members, 1.0)));
  put_bits(packed, std::ssize(values), bits_for(bins), bin_of);
}

template <class T>
void take_binned(ByteReader& packed, std::span<T> values, std::int64_t bins) {
  std::vector<T> means(static_cast<std::size_t>(bins));
  for (T& mean : means) mean = packed.take<T>();
  take_bits(packed, std::ssize(values), bits_for(bins), [&](std::int64_t i, std::int64_t bin) {
    ByteReader::expect(bin < bins);
    values[static_cast<std::size_t>(i)] = means[static_cast<std::size_t>(bin)];
  });
}

}  // namespace parasol
