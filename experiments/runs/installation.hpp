#pragma once

#include <filesystem>
#include <string>

namespace parasol {

/// Where this copy of Parasol has its parts: around the program if that is installed, and else in
/// the folders that it was built from and in.
struct Installation {
  /// What another process should start. If installed, the launcher, which finds libtorch.
  std::filesystem::path program;
  /// Laid out as the source folder is.
  std::filesystem::path resources;
  std::filesystem::path cmake_package;
  std::string python;
  /// The command that makes the Python environment, as a message names it.
  std::string setup;
};

const Installation& installation();

}  // namespace parasol
