#include "data/files/run_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <exception>
#include <fstream>
#include <thread>

#include <fmt/format.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::string this_host() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

struct Owner {
  std::string host;
  pid_t process = 0;

  explicit Owner(const std::filesystem::path& lock) { std::ifstream(lock) >> process >> host; }

  /// Without locks we can only look for the process, and only on this host.
  bool may_be_alive() const {
    if (process <= 0) return false;
    if (host != this_host()) return true;
    std::string status;
    std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
    return !status.empty() && status.find(") Z ") == std::string::npos;
  }
};

}  // namespace

RunLock::RunLock(const std::filesystem::path& run) : path_(beside(run, ".lock")) {
  // A process that was killed a moment ago may still be releasing its memory.
  for (int attempt = 0; attempt < 40; ++attempt) {
    file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (file_.get() < 0 && errno == ENOSPC) throw write_error(run, std::strerror(errno));
    if (file_.get() < 0) {
      throw InputError("cannot write {}: {}; choose another place", run.string(),
                       std::strerror(errno));
    }
    if (try_to_take()) {
      std::getline(std::ifstream(path_), stale_mark_);
      std::ofstream(path_) << getpid() << ' ' << this_host() << '\n';
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  const Owner owner(path_);
  throw InputError(
      "{} is still running, as process {} on {}: stop it first (if it is gone, delete {})",
      run.string(), owner.process, owner.host, path_.string());
}

bool RunLock::try_to_take() {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno != EWOULDBLOCK && !Owner(path_).may_be_alive();
  }
  // The last owner may have removed the file between our opening and locking it.
  struct stat opened{};
  struct stat named{};
  return fstat(file_.get(), &opened) == 0 && stat(path_.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

RunLock::~RunLock() {
  // A refused command leaves every file as it found it, a killed run's mark included.
  if (std::uncaught_exceptions() > 0 && !stale_mark_.empty()) {
    std::ofstream(path_) << stale_mark_ << '\n';
  } else {
    unlink(path_.c_str());
  }
}

}  // namespace parasol
