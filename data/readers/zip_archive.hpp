#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct zip;
struct zip_file;

namespace parasol {

/// Reads a ZIP file. Whatever is cut, damaged or foreign throws InputError.
class ZipArchive {
 public:
  /// One member, from its start. It must not outlive its archive.
  class Member {
   public:
    /// As the archive states it.
    std::uint64_t size() const { return size_; }
    void read(void* out, std::size_t count);
    /// Verifies the checksum, and that nothing is left.
    void finish();

   private:
    friend ZipArchive;
    std::size_t read_some(void* out, std::size_t count);

    std::shared_ptr<zip_file> file_;
    std::uint64_t size_ = 0;
    std::string source_;
  };

  explicit ZipArchive(const std::filesystem::path& path);

  std::vector<std::string> names() const;
  Member open(const std::string& name) const;

 private:
  std::string path_;
  std::shared_ptr<zip> archive_;
};

/// Stores the members by name, unpacked, and replaces the file in one step. Throws
/// std::runtime_error naming the path.
void write_zip(const std::filesystem::path& path,
               const std::map<std::string, std::string>& members);

}  // namespace parasol
