#pragma once

// A packed tensor's bytes, in order. They may have come over the network, so they need no alignment
// and their number is checked.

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

}  // namespace parasol
