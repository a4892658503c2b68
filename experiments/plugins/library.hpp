#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace parasol {

/// Throws InputError, with `fix`, unless it is a file that can be read.
std::string contents_of(const std::filesystem::path& path, std::string_view fix);

/// A plug-in's file, read once. What is hashed is what runs, even if the file is rebuilt meanwhile.
class Library {
 public:
  /// Throws InputError unless it was built for this program. None of its code has run by then.
  explicit Library(std::filesystem::path path);

  const std::string& hash() const { return hash_; }
  /// Runs its start-up code. Throws InputError.
  void open() const;

 private:
  std::filesystem::path path_;
  std::string bytes_;
  std::string hash_;
};

}  // namespace parasol
