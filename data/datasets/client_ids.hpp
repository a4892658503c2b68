#pragma once

// Data that name the client of each example.

#include <cstdint>
#include <vector>

#include "data/datasets/dataset.hpp"
#include "optimizers/random.hpp"

namespace parasol {

/// Replaces words or whole numbers by their places among the distinct ones, in sorted order. Throws
/// InputError for any other value.
void number_clients(Array& ids);

/// The client of each example. Empty if the data name none.
std::vector<std::int64_t> clients_in(const Split& split);

/// How many the arrays name, or 0. A training set has examples of them all.
std::int64_t count_clients(const Split& split);

/// Marks about that share of each client's examples, at random, and never all of them.
std::vector<bool> share_of_each_client(const Split& split, double share,
                                       const RandomStream& random);

}  // namespace parasol
