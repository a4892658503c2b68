#pragma once

#include <cstddef>
#include <filesystem>
#include <stdexcept>
#include <string_view>

namespace parasol {

/// `path` with more appended to its name: run.h5 and ".lock" give run.h5.lock.
std::filesystem::path beside(const std::filesystem::path& path, std::string_view suffix);

std::runtime_error write_error(const std::filesystem::path& path, std::string_view cause);

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept;
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

/// Replaces a file in one step: a reader, or a kill, finds either the old contents or all the new.
/// Without commit() the old file stays. The new one has the old one's permissions, or if there is
/// none, those of the file `like`. Failures throw std::runtime_error naming the path.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path, const std::filesystem::path& like = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(const void* bytes, std::size_t count);
  /// Appends the whole of another open file.
  void copy_from(const Descriptor& source);
  void commit();

  /// Removes what a killed writer of `path` left behind.
  static void remove_leftover(const std::filesystem::path& path);

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_;
  Descriptor file_;
};

/// Through an AtomicFile.
void write_atomically(const std::filesystem::path& path, std::string_view text);

/// Makes `to` a hard link to `from`, or a copy where there are none. Whoever then replaces either
/// through an AtomicFile leaves the other as it is.
void link_atomically(const std::filesystem::path& from, const std::filesystem::path& to);

/// The first of PATH.kept-1, PATH.kept-2, ... that is free. Nothing deletes such a file.
std::filesystem::path next_kept_path(const std::filesystem::path& path);

}  // namespace parasol
