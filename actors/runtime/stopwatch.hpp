#pragma once

#include <chrono>

namespace parasol {

/// Wall-clock seconds since it was made, plus an offset.
class Stopwatch {
 public:
  explicit Stopwatch(double offset = 0) : offset_(offset) {}

  double seconds() const {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start_;
    return offset_ + elapsed.count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double offset_;
};

}  // namespace parasol
