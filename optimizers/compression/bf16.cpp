// bfloat16, rounded to the nearest and at a tie to even. As in PyTorch, float64 goes via float32.

#include "optimizers/compression/bytes.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

class Bf16 final : public Compressor {
 public:
  Tensor pack(const Tensor& values, const RandomStream& /*random*/) const override {
    return values.to(at::kBFloat16).view(at::kByte);
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    ByteReader packed(bytes, 2 * like.numel());
    const Tensor values = kernels::blank_like(like);
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      for (std::int64_t i = 0, size = like.numel(); i < size; ++i) {
        value[i] = at::BFloat16(packed.take<std::uint16_t>(), at::BFloat16::from_bits());
      }
    });
    return values;
  }
};

}  // namespace

CompressorInfo bf16_info() {
  return {.name = "bf16", .settings = {}, .make = [](const Settings&) {
            return std::make_unique<Bf16>();
          }};
}

}  // namespace parasol
