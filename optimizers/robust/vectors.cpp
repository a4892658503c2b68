#include "optimizers/robust/vectors.hpp"

#include <algorithm>
#include <numeric>

#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

Tensor weighted_sum_of(const Vectors& vectors, std::span<const double> weights) {
  Tensor sum = kernels::blank_like(vectors.front()).zero_();
  for (std::size_t i = 0; i < vectors.size(); ++i) kernels::add_scaled(sum, vectors[i], weights[i]);
  return sum;
}

Tensor mean_of(const Vectors& vectors) {
  return weighted_sum_of(vectors,
                         std::vector(vectors.size(), 1 / static_cast<double>(vectors.size())));
}

Tensor mean_of(const Vectors& vectors, std::span<const std::size_t> places) {
  Vectors chosen;
  chosen.reserve(places.size());
  for (const std::size_t place : places) chosen.push_back(vectors[place]);
  return mean_of(chosen);
}

std::vector<std::vector<double>> pairwise_distances(const Vectors& vectors) {
  std::vector distances(vectors.size(), std::vector<double>(vectors.size()));
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j)
      distances[i][j] = distances[j][i] = kernels::distance(vectors[i], vectors[j]);
  }
  return distances;
}

std::vector<std::size_t> places_of_least(std::span<const double> values, std::int64_t count) {
  std::vector<std::size_t> places(values.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](std::size_t place) { return values[place]; });
  places.resize(std::min(places.size(), static_cast<std::size_t>(count)));
  return places;
}

Vectors bucket_means(const Vectors& vectors, std::int64_t size, const RandomStream& random) {
  const std::int64_t n = std::ssize(vectors);
  Vectors means;
  for (std::int64_t first = 0; first < n; first += size) {
    std::vector<std::size_t> bucket;
    for (std::int64_t i = first; i < std::min(first + size, n); ++i)
      bucket.push_back(static_cast<std::size_t>(random.permuted(i, n)));
    means.push_back(mean_of(vectors, bucket));
  }
  return means;
}

Vectors neighbour_means(const Vectors& vectors, std::int64_t f) {
  Vectors means;
  means.reserve(vectors.size());
  for (const auto& distances : pairwise_distances(vectors))
    means.push_back(mean_of(vectors, places_of_least(distances, std::ssize(vectors) - f)));
  return means;
}

}  // namespace parasol
