#pragma once

#include <sys/types.h>

#include <string>

#include "data/files/atomic_file.hpp"

namespace parasol {

/// `parasol log` beside a run or a sweep. It only reads their files, so it changes no result.
class LogProcess {
 public:
  /// `tool` is the setting log; with "none", nothing is started. Throws InputError if that tool
  /// cannot be used.
  LogProcess(const std::string& tool, const std::string& path);
  LogProcess(const LogProcess&) = delete;
  LogProcess& operator=(const LogProcess&) = delete;
  /// Waits until the last rows are written.
  ~LogProcess();

  /// The path now holds this run or sweep, and no earlier one.
  void begin();

 private:
  /// Its standard input. It sends a byte when it is ready, and ends when this is shut.
  Descriptor socket_;
  pid_t process_ = 0;
  bool begun_ = false;
};

}  // namespace parasol
