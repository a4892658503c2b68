#include "data/datasets/augmentation.hpp"

#include <algorithm>

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/stack.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

bool holds_images(const Tensor& batch) { return batch.dim() >= 3; }

}  // namespace

Augmentation::Augmentation(Options options, const Split& split) : options_(options) {
  if (options.crop == 0 && options.pad == 0 && !options.flip) return;
  const auto first = std::ranges::find_if(split.inputs, holds_images, &Array::values);
  if (first == split.inputs.end()) {
    throw InputError(
        "data.crop, data.pad and data.flip need images, and the examples of {} are {}: remove "
        "them, or add data.shape",
        split.inputs.front().origin, shape_text(split.inputs.front().shape()));
  }
  height_ = first->values.size(-2);
  width_ = first->values.size(-1);
  if (options.crop > std::min(height_, width_)) {
    throw InputError("data.crop {} is larger than the images of {}, which are {}: lower it",
                     options.crop, first->origin, shape_text(first->shape()));
  }
  if (options.pad == 0 && options.crop == height_ && options.crop == width_) {
    throw InputError("data.crop {} keeps the whole image: lower it, or add data.pad", options.crop);
  }
  for (const auto* arrays : {&split.inputs, &split.targets}) {
    for (const Array& array : *arrays) {
      if (!holds_images(array.values)) continue;
      const std::int64_t scale = array.values.size(-2) / height_;
      if (array.values.size(-2) != scale * height_ || array.values.size(-1) != scale * width_) {
        throw InputError(
            "{}, {}, cannot be cropped or flipped with {}, {}: make its height and width the same "
            "multiple of those",
            array.origin, shape_text(array.shape()), first->origin, shape_text(first->shape()));
      }
      has_image_target_ = has_image_target_ || arrays == &split.targets;
    }
  }
}

Tensor Augmentation::cut(const Tensor& images, const std::vector<Placement>& placements,
                         double fill) const {
  const std::int64_t scale = images.size(-2) / height_;
  const std::int64_t pad = scale * options_.pad;
  const Tensor padded = pad > 0 ? at::constant_pad_nd(images, {pad, pad, pad, pad}, fill) : images;
  std::vector<Tensor> pieces;
  for (const Placement& place : placements) {
    const Tensor piece = padded[std::ssize(pieces)]
                             .narrow(-2, scale * place.top, scale * kept(height_))
                             .narrow(-1, scale * place.left, scale * kept(width_));
    pieces.push_back(place.flipped ? piece.flip(-1) : piece);
  }
  return at::stack(pieces);
}

void Augmentation::apply(Examples& batch, const std::vector<Placement>& placements) const {
  for (Tensor& input : batch.inputs) {
    if (holds_images(input)) input = cut(input, placements, 0);
  }
  for (Tensor& target : batch.targets) {
    const bool classes = target.scalar_type() == at::kLong;
    if (holds_images(target)) target = cut(target, placements, classes ? ignored_label : 0);
  }
}

void Augmentation::apply_at_random(Examples& batch, const RandomStream& random) const {
  if (!active()) return;
  std::vector<Placement> placements;
  for (std::int64_t example = 0; example < batch.inputs.front().size(0); ++example) {
    const RandomStream own = random.branch(example);
    const auto offset = [&](std::int64_t counter, std::int64_t side) {
      const auto choices = static_cast<double>(side + 2 * options_.pad - kept(side) + 1);
      return static_cast<std::int64_t>(own.uniform(counter) * choices);
    };
    placements.push_back({.top = offset(0, height_),
                          .left = offset(1, width_),
                          .flipped = options_.flip && own.uniform(2) < 0.5});
  }
  apply(batch, placements);
}

void Augmentation::apply_for_evaluation(Examples& batch) const {
  if (options_.crop == 0 || has_image_target_) return;
  const Placement centre{.top = options_.pad + (height_ - options_.crop) / 2,
                         .left = options_.pad + (width_ - options_.crop) / 2};
  apply(batch, std::vector(static_cast<std::size_t>(batch.inputs.front().size(0)), centre));
}

}  // namespace parasol
