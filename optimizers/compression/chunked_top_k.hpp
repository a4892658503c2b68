#pragma once

// The sparse messages of DeMo and SparseLoCo. Each tensor, as a matrix, is cut into chunks whose
// sides divide its own. The largest values of each chunk travel, after their places in it.

#include <vector>

#include "optimizers/layers.hpp"

namespace parasol {

class ChunkedTopK {
 public:
  struct Options {
    /// The most that a chunk's side may be.
    std::int64_t side = 64;
    /// Values per chunk.
    std::int64_t keep = 1;
    /// Whether a chunk below side x side keeps only the same share, and at least one.
    bool in_proportion = false;
    /// Whether a chunk is taken through the orthonormal DCT-II, along both axes.
    bool transforms = false;
    /// If not 0, each tensor's values are quantised as in binning.hpp.
    std::int64_t bins = 0;
  };

  ChunkedTopK() = default;
  ChunkedTopK(const Layers& layers, Options options);

  /// Of a tensor with one element per weight, as uint8 on the host.
  Tensor pack(const Tensor& flat) const;
  /// What such messages, one to a row, stand for together. The sum at each place is divided by
  /// `divisor`, or if that is 0 by the number of those that hold the place.
  Tensor merged(const Tensor& messages, const Tensor& like, double divisor) const;

 private:
  struct Chunks {
    Layer layer;
    std::int64_t height = 1;
    std::int64_t width = 1;
    std::int64_t keep = 1;
    /// The DCT's matrices, in float64.
    Tensor down{};
    Tensor across{};

    std::int64_t size() const { return height * width; }
    std::int64_t count() const { return layer.range.size / size(); }
    /// A view of a flat tensor, as rows and columns of chunks.
    Tensor of(const Tensor& flat) const;
  };

  std::int64_t bytes(const Tensor& like) const;

  std::vector<Chunks> all_;
  std::int64_t bins_ = 0;
};

}  // namespace parasol
