#include "optimizers/local/schedule.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace parasol {

double Schedule::at(std::int64_t samples) const {
  const auto ratio = [](std::int64_t part, std::int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (samples < warmup) return lr * ratio(samples, warmup);
  const std::int64_t since = samples - warmup;
  const auto progress = [&] { return std::min(1.0, ratio(since, horizon - warmup)); };
  switch (shape) {
    case Shape::constant:
      return lr;
    case Shape::linear:
      return lr * std::lerp(1.0, final_factor, progress());
    case Shape::cosine:
      return lr * std::lerp(final_factor, 1.0, (1 + std::cos(std::numbers::pi * progress())) / 2);
    case Shape::step:
      return lr * std::pow(factor, std::floor(ratio(since, every)));
    case Shape::exponential:
      return lr * std::pow(factor, ratio(since, every));
    case Shape::task:
      return lr * share(since);
  }
  return lr;
}

}  // namespace parasol
