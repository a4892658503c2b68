#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace parasol {

/// What python/scripts/convert.py makes of a format that only Python's libraries read. It is a file
/// without a name, which lasts as long as this object.
class ConvertedFile {
 public:
  /// `command` starts that script. Throws InputError with what it says.
  ConvertedFile(std::vector<std::string> command, const std::vector<std::string>& arguments);

  std::filesystem::path path() const;

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace parasol
