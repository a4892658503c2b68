#pragma once

// A packed tensor's bytes, in order. They may have come over the network, so they need no alignment
// and their number is checked.

#include <bit>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include <ATen/EmptyTensor.h>

#include "optimizers/tensor.hpp"

namespace parasol {

class ByteWriter {
 public:
  /// The caller must put exactly that many bytes.
  explicit ByteWriter(std::int64_t count)
      : bytes_(at::detail::empty_cpu({count}, at::kByte)), next_(bytes_.data_ptr<std::uint8_t>()) {}

  template <class T>
  void put(T value) {
    std::memcpy(next_, &value, sizeof(T));
    next_ += sizeof(T);
  }

  const Tensor& bytes() const { return bytes_; }

 private:
  Tensor bytes_;
  std::uint8_t* next_;
};

class ByteReader {
 public:
  ByteReader(const Tensor& bytes, std::int64_t count) {
    expect(bytes.defined() && bytes.scalar_type() == at::kByte && bytes.is_contiguous() &&
           bytes.numel() == count);
    next_ = bytes.const_data_ptr<std::uint8_t>();
  }

  template <class T>
  T take() {
    T value;
    std::memcpy(&value, next_, sizeof(T));
    next_ += sizeof(T);
    return value;
  }

  static void expect(bool condition) {
    if (!condition) throw std::invalid_argument("a compressed commit is damaged");
  }

 private:
  const std::uint8_t* next_ = nullptr;
};

inline std::int64_t bytes_for_bits(std::int64_t count, unsigned bits) {
  return (count * bits + 7) / 8;
}

/// The bits that tell that many things apart.
inline unsigned bits_for(std::int64_t choices) {
  return static_cast<unsigned>(std::bit_width(static_cast<std::uint64_t>(choices - 1)));
}

/// Puts code(0) to code(count - 1) in up to 32 bits each, and fills the last byte up.
template <class Code>
void put_bits(ByteWriter& packed, std::int64_t count, unsigned bits, Code code) {
  std::uint64_t pending = 0;
  unsigned pending_bits = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    pending |= static_cast<std::uint64_t>(code(i)) << pending_bits;
    for (pending_bits += bits; pending_bits >= 8; pending_bits -= 8, pending >>= 8U) {
      packed.put(static_cast<std::uint8_t>(pending));
    }
  }
  if (pending_bits > 0) packed.put(static_cast<std::uint8_t>(pending));
}

/// Calls use(i, code) for each of those.
template <class Use>
void take_bits(ByteReader& packed, std::int64_t count, unsigned bits, Use use) {
  std::uint64_t pending = 0;
  unsigned pending_bits = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    for (; pending_bits < bits; pending_bits += 8) {
      pending |= std::uint64_t{packed.take<std::uint8_t>()} << pending_bits;
    }
    use(i, static_cast<std::int64_t>(pending & ((std::uint64_t{1} << bits) - 1)));
    pending >>= bits;
    pending_bits -= bits;
  }
}

}  // namespace parasol
