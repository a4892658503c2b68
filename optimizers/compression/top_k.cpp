// The k values of largest magnitude, each after its 32-bit index. Ties go to the lower index.

#include <algorithm>
#include <cmath>
#include <limits>

#include "optimizers/compression/bytes.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

class TopK final : public Compressor {
 public:
  explicit TopK(const Settings& settings) : fraction_(settings.real("fraction")) {}

  Tensor pack(const Tensor& values, const RandomStream& /*random*/) const override {
    const std::int64_t size = values.numel();
    if (size > std::numeric_limits<std::uint32_t>::max()) {
      throw std::invalid_argument("top-k cannot index so many weights: add servers");
    }
    ByteWriter packed(packed_size(values));
    kernels::with_precision(values, [&]<class T>() {
      const Tensor magnitudes = values.abs();
      T* first = kernels::elements<T>(magnitudes, values);
      T* last_kept = first + kept(values) - 1;
      std::nth_element(first, last_kept, first + size, std::greater<>());
      const T least = *last_kept;
      auto ties = std::count(first, last_kept + 1, least);
      const T* value = kernels::elements<T>(values, values);
      for (std::int64_t i = 0; i < size; ++i) {
        if (std::abs(value[i]) > least || (std::abs(value[i]) == least && ties-- > 0)) {
          packed.put(static_cast<std::uint32_t>(i));
          packed.put(value[i]);
        }
      }
    });
    return packed.bytes();
  }

  Tensor unpack(const Tensor& bytes, const Tensor& like) const override {
    ByteReader packed(bytes, packed_size(like));
    const Tensor values = kernels::blank_like(like).zero_();
    kernels::with_precision(like, [&]<class T>() {
      T* value = kernels::elements<T>(values, like);
      const std::int64_t size = like.numel();
      std::int64_t previous = -1;
      for (std::int64_t left = kept(like); left > 0; --left) {
        const std::int64_t index = packed.take<std::uint32_t>();
        ByteReader::expect(index > previous && index < size);
        value[index] = packed.take<T>();
        previous = index;
      }
    });
    return values;
  }

 private:
  std::int64_t kept(const Tensor& like) const {
    return std::max(1LL, std::llround(fraction_ * static_cast<double>(like.numel())));
  }

  std::int64_t packed_size(const Tensor& like) const {
    return kept(like) * (4 + like.element_size());
  }

  double fraction_;
};

}  // namespace

CompressorInfo top_k_info() {
  return {.name = "top-k",
          .settings = {Setting::real("fraction", "share of the values to keep")
                           .by_default(0.01)
                           .above(0)
                           .at_most(1)},
          .make = [](const Settings& settings) { return std::make_unique<TopK>(settings); }};
}

}  // namespace parasol
