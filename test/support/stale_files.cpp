// Preloaded, this makes reading fail as on NFS after another machine has replaced the file. Of the
// reads of files whose path holds STALE_NAME, number STALE_FROM fails, and so do all later ones of
// that opening. With STALE_ALWAYS every opening is stale. STALE_LOG gets a line for each failure.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/types.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

bool is_stale(int file) {
  static std::atomic<int> reads = 0;
  const char* name = std::getenv("STALE_NAME");
  const char* from = std::getenv("STALE_FROM");
  const char* log = std::getenv("STALE_LOG");
  if (name == nullptr || from == nullptr || log == nullptr) return false;
  std::error_code ignored;
  const auto path = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored);
  if (path.string().find(name) == std::string::npos) return false;
  // This flag means nothing to a reader, and goes when the file is opened again.
  const int flags = fcntl(file, F_GETFL);
  if (++reads != std::stoi(from) && (flags & O_APPEND) == 0 &&
      std::getenv("STALE_ALWAYS") == nullptr) {
    return false;
  }
  fcntl(file, F_SETFL, flags | O_APPEND);
  std::ofstream(log, std::ios::app) << path.string() << '\n';
  errno = ESTALE;
  return true;
}

template <class... Rest>
ssize_t forward(const char* function, int file, Rest... rest) {
  if (is_stale(file)) return -1;
  return reinterpret_cast<ssize_t (*)(int, Rest...)>(dlsym(RTLD_NEXT, function))(file, rest...);
}

}  // namespace

// Under their own names they would clash with the C library's declarations.
extern "C" {
ssize_t stale_read(int file, void* to, size_t count) __asm__("read");
ssize_t stale_pread(int file, void* to, size_t count, off_t at) __asm__("pread");
ssize_t stale_pread64(int file, void* to, size_t count, off_t at) __asm__("pread64");

ssize_t stale_read(int file, void* to, size_t count) { return forward("read", file, to, count); }

ssize_t stale_pread(int file, void* to, size_t count, off_t at) {
  return forward("pread", file, to, count, at);
}

ssize_t stale_pread64(int file, void* to, size_t count, off_t at) {
  return forward("pread64", file, to, count, at);
}
}
