#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "optimizers/tensor.hpp"

namespace parasol {

/// Room for tensors that need not stay in memory. The file is made when it is first needed, and has
/// no name, so it goes with the last of them or with the process.
class SpillFile {
 public:
  /// It lies on the same disk as `neighbour`, since the temporary folder may be memory itself.
  explicit SpillFile(std::filesystem::path neighbour);

  /// A tensor on the host with those bytes. The system pages it in when it is used. Throws if the
  /// disk is full.
  Tensor write(const void* elements, at::IntArrayRef shape, at::ScalarType type) const;
  /// The same, of bytes that are yet to be filled.
  Tensor blank(std::size_t bytes) const;

  static bool holds(const Tensor& tensor);
  /// Frees the memory of those bytes, which must belong to a tensor that a SpillFile holds.
  static void page_out(std::span<const char> bytes);

 private:
  class Blocks;
  struct Block;

  Tensor tensor(at::IntArrayRef shape, at::ScalarType type) const;

  std::shared_ptr<Blocks> blocks_;
};

}  // namespace parasol
