#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "experiments/models/torchscript/network.hpp"

namespace parasol {

struct ModelFile {
  std::shared_ptr<const Network> network;
  /// Of the file's bytes.
  std::string hash;
};

/// Throws InputError. For any of PyTorch's other formats, it says how to write TorchScript.
ModelFile read_model_file(const std::filesystem::path& path);

}  // namespace parasol
