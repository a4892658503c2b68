#pragma once

// The layers of torch.nn, with their names for tensors and their initial distributions.

#include <cstdint>
#include <string>

#include "experiments/models/blueprint.hpp"

namespace parasol::layers {

/// A module of `parts` whose forward(x) has this body, which is not indented.
Blueprint composite(std::string kind, std::string name, std::vector<Blueprint> parts,
                    const std::string& body);

Blueprint linear(std::string name, std::int64_t inputs, std::int64_t outputs);
/// Glorot and Bengio's (2010) uniform weights, and zero biases.
Blueprint glorot_linear(std::string name, std::int64_t inputs, std::int64_t outputs);
/// 3 x 3, padded by 1.
Blueprint convolution(std::string name, std::int64_t inputs, std::int64_t outputs, int stride = 1,
                      bool bias = true);
Blueprint batch_norm(std::string name, std::int64_t channels);
Blueprint layer_norm(std::string name, std::int64_t width);
Blueprint embedding(std::string name, std::int64_t count, std::int64_t width);
/// Batch first, from a zero state. It returns the last layer's outputs.
Blueprint lstm(std::string name, std::int64_t inputs, std::int64_t hidden, std::int64_t depth,
               double dropout);

}  // namespace parasol::layers
