// QSGD: Alistarh et al. (2017). After the norm, each value is one of 2 s + 1 signed levels in a
// fixed number of bits, without the paper's Elias coding. Rounding is random and unbiased. Error
// feedback needs a contraction instead, so then all values shrink by 1 + the bound on the variance.

#include <algorithm>
#include <cmath>

#include "optimizers/compression/bytes.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

class Qsgd final : public Compressor {
 public:
  explicit Qsgd(const Settings& settings)
      : levels_(settings.integer("levels")),
        bits_(bits_for(2 * levels_ + 1)),
        shrinks_(settings.flag("feedback")) {}

  Tensor pack(const Tensor& values, const RandomStream& random) const override {
    const double norm = kernels::norm(values);
    ByteWriter packed(packed_size(values));
    packed.put(norm);
    kernels::with_precision(values, [&]<class T>() {
      const T* value = kernels::elements<T>(values, values);
      put_bits(packed, values.numel(), bits_, [&](std::int64_t i) {
        const double share = norm > 0 ? std::abs(value[i]) / norm : 0;
        const double place = share * static_cast<double>(levels_) + random.uniform(i);
        const std::int64_t level = std::min(static_cast<std::int64_t>(place), levels_);
        return levels_ + (value[i] < 0 ? -level : level);
      });
    });
    return packed.bytes();
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    ByteReader packed(bytes, packed_size(like));
    const auto norm = packed.take<double>();
    ByteReader::expect(norm >= 0);
    const double unit =
        norm / static_cast<double>(levels_) / (shrinks_ ? 1 + bound(like.numel()) : 1);
    const Tensor values = kernels::blank_like(like);
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      take_bits(packed, like.numel(), bits_, [&](std::int64_t i, std::int64_t code) {
        ByteReader::expect(code <= 2 * levels_);
        value[i] = static_cast<T>(unit * static_cast<double>(code - levels_));
      });
    });
    return values;
  }

  std::optional<double> variance(std::int64_t size) const override {
    return shrinks_ ? std::nullopt : std::optional(bound(size));
  }

 private:
  double bound(std::int64_t size) const {
    const double ratio = std::sqrt(static_cast<double>(size)) / static_cast<double>(levels_);
    return std::min(ratio * ratio, ratio);
  }

  std::int64_t packed_size(const Tensor& like) const {
    return 8 + bytes_for_bits(like.numel(), bits_);
  }

  std::int64_t levels_;
  unsigned bits_;
  bool shrinks_;
};

}  // namespace

CompressorInfo qsgd_info() {
  return {.name = "qsgd",
          .settings = {Setting::integer("levels", "on each side of 0: 1 takes 2 bits, 7 takes 4")
                           .by_default(127)
                           .at_least(1)
                           .at_most(32767)},
          .make = [](const Settings& settings) { return std::make_unique<Qsgd>(settings); },
          .unbiased = true};
}

}  // namespace parasol
