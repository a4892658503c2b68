// Peers send each other differences from what is known already. That converges only if what
// arrives is closer to the values than 0 is, which a compressor that is right on average may fail.
#pragma once

#include "optimizers/compression/compressor.hpp"

namespace parasol {

/// Compressor::unpack(), divided by 1 + the variance of one that is right on average.
Tensor unpack_shrunk(const Compressor& compressor, const Tensor& bytes, const Tensor& like);

/// 1 - |v - C(v)|^2 / |v|^2 under that, for fixed normal vectors v of this size.
double contraction_of(const Compressor& compressor, std::int64_t size, at::ScalarType type);

}  // namespace parasol
