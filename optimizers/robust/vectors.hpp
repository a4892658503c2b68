#pragma once

// Maths on a round's vectors. No sum overflows where its result would not.

#include <cstddef>
#include <span>
#include <vector>

#include "optimizers/robust/aggregator.hpp"

namespace parasol {

Tensor weighted_sum_of(const Vectors& vectors, std::span<const double> weights);
Tensor mean_of(const Vectors& vectors);
/// Of those at these places.
Tensor mean_of(const Vectors& vectors, std::span<const std::size_t> places);

/// Euclidean, from each to each.
std::vector<std::vector<double>> pairwise_distances(const Vectors& vectors);

/// The places of the `count` least values, the earlier of two equal ones first.
std::vector<std::size_t> places_of_least(std::span<const double> values, std::int64_t count);

/// Karimireddy, He and Jaggi (2022): the means of random groups. The last may be smaller.
Vectors bucket_means(const Vectors& vectors, std::int64_t size, const RandomStream& random);

/// Allouah et al. (2023): for each, the mean of its n - f nearest, itself included.
Vectors neighbour_means(const Vectors& vectors, std::int64_t f);

}  // namespace parasol
