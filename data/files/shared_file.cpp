#include "data/files/shared_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "data/files/atomic_file.hpp"

namespace parasol {
namespace {

/// Gives errno, or 0.
int read_from_start(const std::filesystem::path& path, std::size_t most_bytes, std::string& bytes) {
  bytes.clear();
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return errno;
  std::array<char, 1U << 14U> buffer{};
  while (bytes.size() < most_bytes) {
    const ssize_t got =
        read(file.get(), buffer.data(), std::min(buffer.size(), most_bytes - bytes.size()));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return errno;
    if (got > 0) bytes.append(buffer.data(), static_cast<std::size_t>(got));
  }
  return 0;
}

}  // namespace

std::optional<std::string> read_shared_file(const std::filesystem::path& path,
                                            std::size_t most_bytes) {
  std::string bytes;
  int error = ESTALE;
  for (int reopenings = 0; error == ESTALE && reopenings <= most_reopenings; ++reopenings) {
    error = read_from_start(path, most_bytes, bytes);
  }
  if (error == 0) return bytes;
  errno = error;
  return std::nullopt;
}

}  // namespace parasol
