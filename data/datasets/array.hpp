#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optimizers/tensor.hpp"

namespace parasol {

/// A pass over a whole array takes about this many values at once, so that its copies stay small.
inline constexpr std::int64_t block_values = std::int64_t{1} << 17U;

using Shape = std::vector<std::int64_t>;

/// A class label that counts for nothing, as in PyTorch's cross-entropy.
inline constexpr std::int64_t ignored_label = -100;

/// How stored values reach a model.
enum class Encoding : std::uint8_t {
  /// As float32.
  real,
  /// As float32, divided by 255.
  pixels,
  /// As int64. Booleans stay what they are.
  integer,
};

struct Extent {
  double low = 0;
  double high = 0;
  bool whole = true;
};

/// One input or target, for all examples of a split.
struct Array {
  /// x, y, or the NAME in x_train.NAME.
  std::string name;
  /// For messages, such as "x_train in data.npz".
  std::string origin;
  /// A row for each example, in the type that the file stores. It may be a view of a mapped file.
  Tensor values;
  bool mapped = false;
  /// If not empty, the values are positions in this list.
  std::vector<std::string> words{};
  Extent extent{};
  Encoding encoding = Encoding::real;
  /// Of a standardised input: in float64, and shaped to broadcast over a batch.
  Tensor mean{};
  Tensor deviation{};

  std::int64_t rows() const { return values.size(0); }
  /// Of one example.
  Shape shape() const { return values.sizes().slice(1).vec(); }
  std::int64_t width() const { return values.numel() / rows(); }
  bool holds_bytes() const { return values.scalar_type() == at::kByte; }

  /// Those rows, encoded. What will be standardised is still in float64.
  Tensor gather(std::span<const std::int64_t> chosen) const;
  /// Completes what gather() returned.
  Tensor standardised(const Tensor& gathered) const;

  /// Visits all rows a few at a time, so that no large array is ever copied whole.
  void for_each_block(const std::function<void(std::int64_t first, const Tensor&)>& visit) const;

  struct Found {
    std::int64_t row = 0;
    double value = 0;
  };
  /// The first value that `marks` picks out of a float64 block.
  std::optional<Found> find(const std::function<Tensor(const Tensor&)>& marks) const;

  /// Sets `extent`. Throws InputError for a value that is not finite in float32.
  void measure();
  /// Of the contents, however they lie in memory.
  std::string hash() const;
};

/// An array of labels that are words.
Array array_of_words(const std::vector<std::string>& words);

/// The type that NumPy writes as `kind` (b, i, u or f) and a size.
at::ScalarType scalar_type_of(char kind, std::int64_t item_bytes);

/// In place, on a contiguous tensor.
void from_big_endian(Tensor& values);

/// Such as "(3, 32, 32)".
std::string shape_text(at::IntArrayRef shape);

}  // namespace parasol
