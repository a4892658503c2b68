#include "data/datasets/pixels.hpp"

#include <algorithm>
#include <cmath>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// No set of images stays darker than this throughout.
constexpr double least_brightest = 32;
/// A flat row has no shape to speak for it, so it must be as long as 8 x 8, and reach half of 255.
constexpr std::int64_t least_flat_width = 64;
constexpr double least_flat_brightest = 128;

bool is_square(std::int64_t count) {
  const std::int64_t side = std::llround(std::sqrt(count));
  return side * side == count;
}

}  // namespace

bool holds_pixels(Dataset& data, std::size_t input, bool all_bytes) {
  const Array& array = data.train.inputs.at(input);
  if (!array.holds_bytes() || data.is_text()) return false;
  if (all_bytes) return true;
  const double high = extent_of(data.input(input)).high;
  if (data.holds_images) return high > 1;
  const Shape shape = array.shape();
  if (std::ranges::count_if(shape, [](std::int64_t extent) { return extent > 1; }) >= 2) {
    return high >= least_brightest;
  }
  const std::int64_t width = array.width();
  if (width < least_flat_width || high < least_flat_brightest) return false;
  if (is_square(width) || (width % 3 == 0 && is_square(width / 3))) return true;
  throw InputError(
      "{} has rows of {} bytes up to {}, which may be pixels or other numbers: add --data.pixels "
      "to divide them by 255, or --data.input-type float",
      array.origin, width, high);
}

void retype_low_targets(Dataset& data) {
  for (std::size_t i = 0; i < data.train.targets.size(); ++i) {
    const Array& target = data.train.targets[i];
    if (!target.holds_bytes() || target.shape().size() < 2 ||
        extent_of(data.target(i)).high >= least_brightest) {
      continue;
    }
    for (Array* array : data.target(i)) array->values = array->values.view(at::kChar);
  }
}

}  // namespace parasol
