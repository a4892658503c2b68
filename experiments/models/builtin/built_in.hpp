#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "experiments/models/builtin/model_spec.hpp"

namespace parasol {

/// Whether this is such as cnn or mlp:200,100, rather than a path.
bool is_built_in(std::string_view name);

std::vector<std::string> built_in_names();

struct BuiltIn {
  /// What a family maps to what.
  enum class Use : std::uint8_t { features, images, upscaling, tokens };

  /// Fills in the sizes that are left out. Throws InputError.
  explicit BuiltIn(std::string_view name);

  /// With every size.
  std::string full_name() const;
  Use use() const;
  bool takes_dropout() const;

  /// For examples of the shape `input`: channels, height and width for images. `outputs` is the
  /// number of scores, the factor of upscaling or the size of the vocabulary. Throws InputError.
  ModelSpec design(const Shape& input, std::int64_t outputs, double dropout) const;

  std::string family;
  std::vector<std::int64_t> sizes;
};

}  // namespace parasol
