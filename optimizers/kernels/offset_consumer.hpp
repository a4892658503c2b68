#pragma once

#include <algorithm>

#include "optimizers/kernels/products.hpp"

namespace parasol::kernels {

/// Passes one matrix's pieces on to a consumer of all the weights.
class OffsetConsumer final : public Consumer {
 public:
  OffsetConsumer(Consumer& whole, std::int64_t start) : whole_(whole), start_(start) {
    std::ranges::transform(whole.companions, companions, [&](const float* array) {
      return array == nullptr ? nullptr : array + start;
    });
  }

  void take(std::int64_t offset, const float* values, std::int64_t count) override {
    whole_.take(start_ + offset, values, count);
  }

 private:
  Consumer& whole_;
  std::int64_t start_;
};

}  // namespace parasol::kernels
