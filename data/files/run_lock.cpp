#include "data/files/run_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <exception>
#include <fstream>
#include <sstream>
#include <thread>

#include "data/files/shared_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

ProcessMark owner_of(const std::filesystem::path& lock) {
  std::istringstream file(read_shared_file(lock).value_or(""));
  return ProcessMark::read(file);
}

}  // namespace

RunLock::RunLock(const std::filesystem::path& run) : path_(beside(run, ".lock")) {
  // A process that was killed a moment ago may still be releasing its memory.
  for (int attempt = 0; attempt < 40; ++attempt) {
    file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
    if (file_.get() < 0 && (errno == ENOSPC || errno == EDQUOT)) {
      throw write_error(run, std::strerror(errno));
    }
    if (file_.get() < 0) {
      throw InputError("cannot write {}: {}; choose another place", run.string(),
                       std::strerror(errno));
    }
    if (try_to_take()) {
      std::getline(std::ifstream(path_), stale_mark_);
      std::ofstream(path_) << ProcessMark::own().text() << '\n';
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  const ProcessMark owner = owner_of(path_);
  throw InputError(
      "{} is still running, as process {} on {}: stop it first (if it is gone, delete {})",
      run.string(), owner.process, owner.host, path_.string());
}

std::optional<ProcessMark> RunLock::holder(const std::filesystem::path& run) {
  const auto path = beside(run, ".lock");
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0 || flock(file.get(), LOCK_SH | LOCK_NB) == 0) return std::nullopt;
  const bool locked = errno == EWOULDBLOCK;
  const ProcessMark owner = owner_of(path);
  const bool lives_here = owner.host == ProcessMark::own().host && owner.may_be_alive();
  return locked || lives_here ? std::optional(owner) : std::nullopt;
}

void RunLock::remove_foreign_mark(const std::filesystem::path& run) {
  const auto path = beside(run, ".lock");
  const ProcessMark owner = owner_of(path);
  if (owner.process > 0 && owner.host != ProcessMark::own().host && !holder(run))
    unlink(path.c_str());
}

bool RunLock::try_to_take() {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno != EWOULDBLOCK && !owner_of(path_).may_be_alive();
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
