// QSGD: Alistarh et al. (2017). After the norm, each value is one of 2 s + 1 signed levels in a
// fixed number of bits, without the paper's Elias coding. Rounding is random and unbiased. Error
// feedback needs a contraction instead, so then all values shrink by 1 + the bound on the variance.

#include <algorithm>
#include <bit>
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
        bits_(static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(2 * levels_)))),
        shrinks_(settings.flag("feedback")) {}

  Tensor pack(const Tensor& values, const RandomStream& random) const override {
    const double norm = kernels::norm(values);
    ByteWriter packed(packed_size(values));
    packed.put(norm);
    std::uint64_t pending = 0;
    unsigned pending_bits = 0;
    kernels::with_precision(values, [&]<class T>() {
      const T* value = kernels::elements<T>(values, values);
      for (std::int64_t i = 0, size = values.numel(); i < size; ++i) {
        const double share = norm > 0 ? std::abs(value[i]) / norm : 0;
        const double place = share * static_cast<double>(levels_) + random.uniform(i);
        const std::int64_t level = std::min(static_cast<std::int64_t>(place), levels_);
        pending |= static_cast<std::uint64_t>(levels_ + (value[i] < 0 ? -level : level))
                   << pending_bits;
        for (pending_bits += bits_; pending_bits >= 8; pending_bits -= 8, pending >>= 8U) {
          packed.put(static_cast<std::uint8_t>(pending));
        }
      }
    });
    if (pending_bits > 0) packed.put(static_cast<std::uint8_t>(pending));
    return packed.bytes();
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    ByteReader packed(bytes, packed_size(like));
    const auto norm = packed.take<double>();
    ByteReader::expect(norm >= 0);
    const auto levels = static_cast<double>(levels_);
    const double ratio = std::sqrt(static_cast<double>(like.numel())) / levels;
    const double unit = norm / levels / (shrinks_ ? 1 + std::min(ratio * ratio, ratio) : 1);
    const Tensor values = kernels::blank_like(like);
    std::uint64_t pending = 0;
    unsigned pending_bits = 0;
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      for (std::int64_t i = 0, size = like.numel(); i < size; ++i) {
        for (; pending_bits < bits_; pending_bits += 8) {
          pending |= std::uint64_t{packed.take<std::uint8_t>()} << pending_bits;
        }
        const auto code = static_cast<std::int64_t>(pending & ((1U << bits_) - 1));
        ByteReader::expect(code <= 2 * levels_);
        value[i] = static_cast<T>(unit * static_cast<double>(code - levels_));
        pending >>= bits_;
        pending_bits -= bits_;
      }
    });
    return values;
  }

 private:
  std::int64_t packed_size(const Tensor& like) const { return 8 + (like.numel() * bits_ + 7) / 8; }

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
