// Each block is its largest magnitude over 127, and then its values in that unit, a byte each.

#include <algorithm>
#include <cmath>

#include "optimizers/compression/bytes.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

class Int8 final : public Compressor {
 public:
  explicit Int8(const Settings& settings) : block_(settings.integer("block")) {}

  Tensor pack(const Tensor& values, const RandomStream& /*random*/) const override {
    ByteWriter packed(packed_size(values));
    kernels::with_precision(values, [&]<class T>() {
      const T* value = kernels::elements<T>(values, values);
      for (std::int64_t first = 0; first < values.numel(); first += block_) {
        const std::int64_t end = std::min(first + block_, values.numel());
        T largest = 0;
        for (std::int64_t i = first; i < end; ++i) largest = std::max(largest, std::abs(value[i]));
        const T unit = largest / 127;
        packed.put(unit);
        for (std::int64_t i = first; i < end; ++i) {
          const long level = unit > 0 ? std::lrint(value[i] / unit) : 0;
          packed.put(static_cast<std::int8_t>(std::clamp(level, -127L, 127L)));
        }
      }
    });
    return packed.bytes();
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    ByteReader packed(bytes, packed_size(like));
    const Tensor values = kernels::blank_like(like);
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      for (std::int64_t first = 0; first < like.numel(); first += block_) {
        const std::int64_t end = std::min(first + block_, like.numel());
        const T unit = packed.take<T>();
        ByteReader::expect(unit >= 0);
        for (std::int64_t i = first; i < end; ++i) value[i] = unit * packed.take<std::int8_t>();
      }
    });
    return values;
  }

 private:
  std::int64_t packed_size(const Tensor& like) const {
    return like.numel() + (like.numel() + block_ - 1) / block_ * like.element_size();
  }

  std::int64_t block_;
};

}  // namespace

CompressorInfo int8_info() {
  return {.name = "int8",
          .settings = {Setting::integer("block", "values that share a scale")
                           .by_default(256)
                           .at_least(1)
                           .at_most(1e12)},
          .make = [](const Settings& settings) { return std::make_unique<Int8>(settings); }};
}

}  // namespace parasol
