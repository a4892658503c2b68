#pragma once

#include <cstdint>

#include "data/datasets/dataset.hpp"
#include "optimizers/random.hpp"

namespace parasol {

/// Random crops and flips. The first input that has two axes or more sets the scale. Every other
/// image, input or target, whose size is a whole multiple of it, shows the same part.
class Augmentation {
 public:
  struct Options {
    /// The side of the square that is kept; 0 for the whole image.
    std::int64_t crop = 0;
    /// Zeros on each side, before the crop.
    std::int64_t pad = 0;
    bool flip = false;
  };

  Augmentation() = default;
  /// Throws InputError if the options do not fit the split's arrays.
  Augmentation(Options options, const Split& split);

  void apply_at_random(Examples& batch, const RandomStream& random) const;
  /// Takes the centre, unless a target is an image: then the whole is evaluated.
  void apply_for_evaluation(Examples& batch) const;

 private:
  struct Placement {
    std::int64_t top = 0;
    std::int64_t left = 0;
    bool flipped = false;
  };

  bool active() const { return height_ > 0; }
  std::int64_t kept(std::int64_t side) const { return options_.crop > 0 ? options_.crop : side; }
  void apply(Examples& batch, const std::vector<Placement>& placements) const;
  Tensor cut(const Tensor& images, const std::vector<Placement>& placements, double fill) const;

  Options options_;
  std::int64_t height_ = 0;
  std::int64_t width_ = 0;
  bool has_image_target_ = false;
};

}  // namespace parasol
