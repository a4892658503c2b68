// k of the D values, chosen at random, after the seed that chose them. Times D / k they are right
// on average. Error feedback needs a contraction instead, so then they stay as they are.

#include <algorithm>
#include <cmath>

#include "optimizers/compression/bytes.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

class RandK final : public Compressor {
 public:
  explicit RandK(const Settings& settings)
      : fraction_(settings.real("fraction")), scales_(!settings.flag("feedback")) {}

  Tensor pack(const Tensor& values, const RandomStream& random) const override {
    const std::int64_t size = values.numel();
    const auto seed = static_cast<std::int64_t>(random.bits(0));
    const RandomStream choice(seed, 0, Purpose::compression);
    ByteWriter packed(packed_size(values));
    packed.put(seed);
    kernels::with_precision(values, [&]<class T>() {
      const T* value = kernels::elements<T>(values, values);
      for (std::int64_t i = 0; i < kept(size); ++i) packed.put(value[choice.permuted(i, size)]);
    });
    return packed.bytes();
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    const std::int64_t size = like.numel();
    ByteReader packed(bytes, packed_size(like));
    const RandomStream choice(packed.take<std::int64_t>(), 0, Purpose::compression);
    const Tensor values = kernels::blank_like(like).zero_();
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      const auto factor = static_cast<T>(1 + variance(size).value_or(0));
      for (std::int64_t i = 0; i < kept(size); ++i)
        value[choice.permuted(i, size)] = factor * packed.take<T>();
    });
    return values;
  }

  std::optional<double> variance(std::int64_t size) const override {
    if (!scales_) return std::nullopt;
    return static_cast<double>(size) / static_cast<double>(kept(size)) - 1;
  }

 private:
  std::int64_t kept(std::int64_t size) const {
    return std::max(1LL, std::llround(fraction_ * static_cast<double>(size)));
  }

  std::int64_t packed_size(const Tensor& like) const {
    return 8 + kept(like.numel()) * like.element_size();
  }

  double fraction_;
  bool scales_;
};

}  // namespace

CompressorInfo rand_k_info() {
  return {.name = "rand-k",
          .settings = {Setting::real("fraction", "share of the values to keep")
                           .by_default(0.01)
                           .above(0)
                           .at_most(1)},
          .make = [](const Settings& settings) { return std::make_unique<RandK>(settings); },
          .unbiased = true};
}

}  // namespace parasol
