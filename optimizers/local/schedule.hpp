#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace parasol {

/// The learning rate as a function of the samples that all workers together have processed.
struct Schedule {
  enum class Shape : std::uint8_t { constant, linear, cosine, step, exponential, task };
  static constexpr std::array shape_names{"constant", "linear",      "cosine",
                                          "step",     "exponential", "task"};

  double lr = 0;
  Shape shape = Shape::constant;
  /// Samples over which the rate rises from 0. The shape begins where they end.
  std::int64_t warmup = 0;
  /// linear, cosine: the rate is `final_factor` times lr from this many samples on.
  std::int64_t horizon = 0;
  double final_factor = 0;
  /// step, exponential: the rate is multiplied by `factor` per `every` samples.
  std::int64_t every = 0;
  double factor = 0.1;
  /// task: the share of lr, by the samples since the warm-up.
  std::function<double(std::int64_t)> share{};

  double at(std::int64_t samples) const;
  /// Whether the rate is 0 from `horizon` on.
  bool ends_at_zero() const { return horizon > 0 && final_factor == 0; }
};

}  // namespace parasol
