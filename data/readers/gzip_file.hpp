#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include <zlib.h>

namespace parasol {

/// zlib passes a file that is not gzipped straight through. All throw InputError.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path);

  /// Fewer than `count` bytes only at the end of the file.
  std::size_t read_some(void* out, std::size_t count);
  void read(void* out, std::size_t count);
  /// Counts what is left, which also makes zlib verify the checksum.
  double skip_rest();

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
};

std::string first_unpacked_bytes(const std::filesystem::path& path, std::size_t most);

}  // namespace parasol
