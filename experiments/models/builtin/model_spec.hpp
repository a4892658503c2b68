#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/datasets/array.hpp"

namespace parasol {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// A module, described: its tensors, its submodules, and its methods as TorchScript.
struct ModelSpec {
  struct Weight {
    enum class Draw : std::uint8_t { constant, uniform, normal };

    std::string name;
    Shape shape;
    Draw draw = Draw::constant;
    /// The constant, the bound or the standard deviation.
    double scale = 0;
  };

  /// Its class.
  std::string kind;
  /// Its attribute in the module above.
  std::string name{};
  std::vector<Weight> weights{};
  std::vector<NamedTensor> buffers{};
  std::vector<ModelSpec> parts{};
  std::string source{};

  /// Its own and its parts', as in PyTorch's named_parameters().
  std::vector<Weight> all_weights() const;
  /// In floating point, since a mistyped size can ask for more than 64 bits hold.
  double parameters() const;
  Tensor initial_weights(std::int64_t seed) const;
};

}  // namespace parasol
