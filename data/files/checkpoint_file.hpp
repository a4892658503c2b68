#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <vector>

#include "optimizers/tensor.hpp"

namespace parasol {

/// A checkpoint as stored: encoded state that refers to tensors by their place in a list.
struct CheckpointContents {
  std::vector<std::uint8_t> state;
  std::vector<Tensor> tensors;
};

std::filesystem::path checkpoint_path(const std::filesystem::path& run);

void write_checkpoint_file(const std::filesystem::path& path, const CheckpointContents& contents);

/// Verifies the checksum before it interprets anything. Throws InputError for a damaged file.
/// Tensors beyond `memory` bytes go to a SpillFile.
CheckpointContents read_checkpoint_file(const std::filesystem::path& path,
                                        double memory = std::numeric_limits<double>::infinity());

/// Removes a run's checkpoint, and a half-written one.
void remove_checkpoint(const std::filesystem::path& run);

}  // namespace parasol
