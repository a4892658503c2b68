#pragma once

#include <filesystem>
#include <memory>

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

 private:
  class Blocks;
  std::shared_ptr<Blocks> blocks_;
};

}  // namespace parasol
