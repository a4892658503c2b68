#pragma once

// The layers of torch.nn, with their names for tensors and their initial distributions.

#include <cstdint>
#include <string>

#include "experiments/models/builtin/model_spec.hpp"

namespace parasol::layers {

/// A module of `parts` whose forward(x) has this body, which is not indented.
ModelSpec composite(std::string kind, std::string name, std::vector<ModelSpec> parts,
                    const std::string& body);

ModelSpec linear(std::string name, std::int64_t inputs, std::int64_t outputs);
/// Glorot and Bengio's (2010) uniform weights, and zero biases.
ModelSpec glorot_linear(std::string name, std::int64_t inputs, std::int64_t outputs);
/// 3 x 3, padded by 1.
ModelSpec convolution(std::string name, std::int64_t inputs, std::int64_t outputs, int stride = 1,
                      bool bias = true);
ModelSpec batch_norm(std::string name, std::int64_t channels);
ModelSpec layer_norm(std::string name, std::int64_t width);
ModelSpec embedding(std::string name, std::int64_t count, std::int64_t width);
/// Batch first, from a zero state. It returns the last layer's outputs.
ModelSpec lstm(std::string name, std::int64_t inputs, std::int64_t hidden, std::int64_t depth,
               double dropout);

}  // namespace parasol::layers
