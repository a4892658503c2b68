#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "data/files/atomic_file.hpp"
#include "data/files/process_mark.hpp"

namespace parasol {

/// Marks a run as alive through RUN.h5.lock, so that no second process writes the same files.
/// A killed run's mark counts for nothing. The run file itself is never locked.
class RunLock {
 public:
  /// Throws InputError if the run is alive, or its folder cannot be written.
  explicit RunLock(const std::filesystem::path& run);
  RunLock(const RunLock&) = delete;
  RunLock& operator=(const RunLock&) = delete;
  ~RunLock();

  /// The process that is known to hold the run's lock.
  static std::optional<ProcessMark> holder(const std::filesystem::path& run);
  /// Without file locks, another host's mark stands for ever. This is for a caller who knows that
  /// its owner is gone.
  static void remove_foreign_mark(const std::filesystem::path& run);

 private:
  bool try_to_take();

  std::filesystem::path path_;
  Descriptor file_;
  std::string stale_mark_;
};

}  // namespace parasol
