#include "data/datasets/array.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <map>

#include <ATen/ops/aminmax.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>

#include "data/datasets/hashing.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/kernels/loops.hpp"

namespace parasol {
namespace {

static_assert(std::endian::native == std::endian::little);

Shape with_rows(std::int64_t rows, Shape shape) {
  shape.insert(shape.begin(), rows);
  return shape;
}

Tensor gather_pixels(const Array& array, std::span<const std::int64_t> chosen) {
  const std::int64_t width = array.width();
  Tensor gathered = at::empty(with_rows(std::ssize(chosen), array.shape()), at::kFloat);
  auto* out = gathered.data_ptr<float>();
  const auto* all = array.values.const_data_ptr<std::uint8_t>();
  // Rows lie far apart, so each would otherwise begin with a wait for memory.
  constexpr std::size_t rows_ahead = 4;
  constexpr std::int64_t line = 64;
  for (std::size_t place = 0; place < chosen.size(); ++place) {
    const std::uint8_t* later =
        all + chosen[std::min(place + rows_ahead, chosen.size() - 1)] * width;
    for (std::int64_t i = 0; i < std::min(width, 16 * line); i += line)
      __builtin_prefetch(later + i);
    const std::uint8_t* pixels = all + chosen[place] * width;
    kernels::for_each_index(width,
                            [=](std::int64_t i) { out[i] = static_cast<float>(pixels[i]) / 255; });
    out += width;
  }
  return gathered;
}

/// index_select() would first make the whole of a strided array contiguous.
Tensor gather_stored(const Array& array, std::span<const std::int64_t> chosen) {
  const Tensor& values = array.values;
  Tensor gathered = at::empty(with_rows(std::ssize(chosen), array.shape()), values.scalar_type());
  const bool contiguous = values.is_contiguous();
  const std::size_t bytes = values.itemsize() * static_cast<std::size_t>(array.width());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (contiguous) {
      const auto* row = static_cast<const char*>(values.const_data_ptr()) +
                        static_cast<std::size_t>(chosen[i]) * bytes;
      std::memcpy(static_cast<char*>(gathered.data_ptr()) + i * bytes, row, bytes);
    } else {
      gathered[static_cast<std::int64_t>(i)].copy_(values[chosen[i]]);
    }
  }
  return gathered;
}

}  // namespace

Tensor Array::gather(std::span<const std::int64_t> chosen) const {
  if (encoding == Encoding::pixels && holds_bytes() && values.is_contiguous()) {
    return gather_pixels(*this, chosen);
  }
  Tensor stored = gather_stored(*this, chosen);
  if (encoding == Encoding::pixels) return stored.to(at::kFloat).div_(255);
  if (encoding == Encoding::real) return stored.to(mean.defined() ? at::kDouble : at::kFloat);
  return stored.scalar_type() == at::kBool ? stored : stored.to(at::kLong);
}

Tensor Array::standardised(const Tensor& gathered) const {
  if (!mean.defined()) return gathered;
  return gathered.to(at::kDouble).sub(mean).div_(deviation).to(at::kFloat);
}

void Array::for_each_block(const std::function<void(std::int64_t, const Tensor&)>& visit) const {
  const std::int64_t step = std::max<std::int64_t>(1, block_values / width());
  for (std::int64_t first = 0; first < rows(); first += step) {
    visit(first, values.narrow(0, first, std::min(step, rows() - first)));
  }
}

std::optional<Array::Found> Array::find(const std::function<Tensor(const Tensor&)>& marks) const {
  std::optional<Found> found;
  for_each_block([&](std::int64_t first, const Tensor& block) {
    if (found) return;
    const Tensor numbers = block.to(at::kDouble).reshape({-1});
    const Tensor places = marks(numbers).nonzero();
    if (places.numel() == 0) return;
    const auto place = places[0].item<std::int64_t>();
    found = {.row = first + place / width(), .value = numbers[place].item<double>()};
  });
  return found;
}

void Array::measure() {
  constexpr double largest = std::numeric_limits<float>::max();
  extent = {.low = largest, .high = -largest};
  bool finite = true;
  const bool floating = values.is_floating_point();
  // libtorch can convert these, and little else.
  const bool bare = c10::isBarebonesUnsignedType(values.scalar_type());
  for_each_block([&](std::int64_t, const Tensor& block) {
    const auto [least, most] = at::aminmax(bare ? block.to(at::kDouble) : block);
    const auto low = least.item<double>();
    const auto high = most.item<double>();
    finite = finite && low >= -largest && high <= largest;
    extent = {.low = std::min(extent.low, low),
              .high = std::max(extent.high, high),
              .whole = extent.whole && (!floating || block.floor().equal(block))};
  });
  if (finite) return;
  const auto bad = find([](const Tensor& block) { return block.abs().le(largest).logical_not(); });
  throw InputError("{} holds {} in row {}: replace it with a finite float32, or remove the row",
                   origin, std::isnan(bad->value) ? "NaN" : fmt::format("{}", bad->value),
                   bad->row);
}

std::string Array::hash() const {
  std::string text = hash_bytes(fmt::format("{} {}", name, words));
  for_each_block([&](std::int64_t, const Tensor& block) {
    text = hash_bytes(text + hash_tensors({block.contiguous()}));
  });
  return text;
}

Array array_of_words(const std::vector<std::string>& words) {
  Array array;
  std::map<std::string_view, std::int64_t> places;
  std::vector<std::int64_t> numbers;
  numbers.reserve(words.size());
  for (const std::string& word : words) {
    const auto [place, is_new] = places.try_emplace(word, std::ssize(places));
    if (is_new) array.words.push_back(word);
    numbers.push_back(place->second);
  }
  array.values = at::tensor(numbers);
  return array;
}

at::ScalarType scalar_type_of(char kind, std::int64_t item_bytes) {
  static const std::map<std::string, at::ScalarType> types{
      {"b1", at::kBool},   {"u1", at::kByte}, {"u2", at::kUInt16}, {"u4", at::kUInt32},
      {"u8", at::kUInt64}, {"i1", at::kChar}, {"i2", at::kShort},  {"i4", at::kInt},
      {"i8", at::kLong},   {"f2", at::kHalf}, {"f4", at::kFloat},  {"f8", at::kDouble}};
  return types.at(fmt::format("{}{}", kind, item_bytes));
}

void from_big_endian(Tensor& values) {
  const std::size_t width = values.itemsize();
  if (width == 1) return;
  auto* bytes = static_cast<char*>(values.data_ptr());
  for (std::size_t at = 0, end = values.nbytes(); at < end; at += width) {
    std::reverse(bytes + at, bytes + at + width);
  }
}

std::string shape_text(at::IntArrayRef shape) {
  return fmt::format("({})", fmt::join(shape, ", "));
}

}  // namespace parasol
