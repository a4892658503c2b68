// MuLoCo's quantiser: Thérien et al. (2025). Each tensor of the model has bins of its own. A commit
// of only some weights counts as one tensor.

#include "optimizers/compression/binning.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

class Bins final : public Compressor {
 public:
  explicit Bins(const Settings& settings) : bins_(std::int64_t{1} << settings.integer("bits")) {}

  void fit_to(const Layers& layers) override { layers_ = layers; }

  Tensor pack(const Tensor& values, const RandomStream& /*random*/) const override {
    ByteWriter packed(packed_size(values));
    kernels::with_precision(values, [&]<class T>() {
      const T* value = kernels::elements<T>(values, values);
      for (const auto& [first, size] : tensors_in(values))
        put_binned<T>(packed, {value + first, value + first + size}, bins_);
    });
    return packed.bytes();
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    ByteReader packed(bytes, packed_size(like));
    const Tensor values = kernels::blank_like(like);
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      for (const auto& [first, size] : tensors_in(like))
        take_binned<T>(packed, {value + first, value + first + size}, bins_);
    });
    return values;
  }

 private:
  std::vector<WeightRange> tensors_in(const Tensor& like) const {
    if (like.numel() != layers_.weights()) return {{.first = 0, .size = like.numel()}};
    std::vector<WeightRange> ranges;
    for (const Layer& layer : layers_) ranges.push_back(layer.range);
    return ranges;
  }

  std::int64_t packed_size(const Tensor& like) const {
    std::int64_t total = 0;
    for (const WeightRange& range : tensors_in(like))
      total += binned_bytes(range.size, bins_, like.element_size());
    return total;
  }

  std::int64_t bins_;
  Layers layers_;
};

}  // namespace

CompressorInfo bins_info() {
  return {
      .name = "bins",
      .settings = {Setting::integer("bits", "for each value").by_default(2).at_least(1).at_most(8)},
      .make = [](const Settings& settings) { return std::make_unique<Bins>(settings); }};
}

}  // namespace parasol
