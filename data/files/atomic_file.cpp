#include "data/files/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>

namespace parasol {
namespace {

namespace fs = std::filesystem;

fs::path partial(const fs::path& path) { return beside(path, ".partial"); }

}  // namespace

fs::path beside(const fs::path& path, std::string_view suffix) { return fs::path(path) += suffix; }

std::runtime_error write_error(const fs::path& path, std::string_view cause) {
  return std::runtime_error(fmt::format("cannot write {}: {}", path.string(), cause));
}

Descriptor::Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  std::swap(number_, other.number_);
  return *this;
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

AtomicFile::AtomicFile(fs::path path, const fs::path& like) : path_(std::move(path)) {
  struct stat old{};
  const bool inherits = stat(path_.c_str(), &old) == 0 || stat(like.c_str(), &old) == 0;
  // A leftover may be read-only, or a link to a file that must stay.
  remove_leftover(path_);
  file_ = Descriptor(open(partial(path_).c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                          inherits ? 0600 : 0666));
  check(file_.get() >= 0);
  if (!inherits) return;
  // Some file systems have neither groups nor permissions.
  std::ignore = fchown(file_.get(), static_cast<uid_t>(-1), old.st_gid);
  fchmod(file_.get(), old.st_mode & 0777U);
}

AtomicFile::~AtomicFile() { remove_leftover(path_); }

void AtomicFile::remove_leftover(const fs::path& path) { unlink(partial(path).c_str()); }

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) throw write_error(path_, std::strerror(errno));
}

void AtomicFile::write(const void* bytes, std::size_t count) {
  const auto* next = static_cast<const char*>(bytes);
  while (count > 0) {
    const ssize_t written = ::write(file_.get(), next, count);
    if (written < 0 && errno == EINTR) continue;
    check(written > 0);
    next += written;
    count -= static_cast<std::size_t>(written);
  }
}

void AtomicFile::copy_from(const Descriptor& source) {
  std::vector<char> buffer(std::size_t{1} << 20U);
  for (off_t offset = 0;;) {
    const ssize_t got = pread(source.get(), buffer.data(), buffer.size(), offset);
    if (got < 0 && errno == EINTR) continue;
    check(got >= 0);
    if (got == 0) return;
    write(buffer.data(), static_cast<std::size_t>(got));
    offset += got;
  }
}

void AtomicFile::commit() {
  // Without the sync, a power cut could leave the new name on an empty file.
  check(fsync(file_.get()) == 0 || errno == EINVAL);
  check(rename(partial(path_).c_str(), path_.c_str()) == 0);
}

void write_atomically(const fs::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text.data(), text.size());
  file.commit();
}

void link_atomically(const fs::path& from, const fs::path& to) {
  AtomicFile::remove_leftover(to);
  if (link(from.c_str(), partial(to).c_str()) == 0) {
    const int error = rename(partial(to).c_str(), to.c_str()) == 0 ? 0 : errno;
    // Renaming onto another name of the same file leaves both.
    AtomicFile::remove_leftover(to);
    if (error != 0) throw write_error(to, std::strerror(error));
    return;
  }
  const Descriptor source(open(from.c_str(), O_RDONLY | O_CLOEXEC));
  if (source.get() < 0) throw write_error(to, std::strerror(errno));
  AtomicFile copy(to, from);
  copy.copy_from(source);
  copy.commit();
}

fs::path next_kept_path(const fs::path& path) {
  for (int number = 1;; ++number) {
    fs::path kept = beside(path, fmt::format(".kept-{}", number));
    if (access(kept.c_str(), F_OK) != 0) return kept;
  }
}

}  // namespace parasol
