#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>

#include "actors/ending.hpp"

namespace parasol {

/// How any thread brings the run to a halt, for good or for a checkpoint.
class Control {
 public:
  /// The first ending stands, unless a graver one follows.
  void end(Ending ending);
  /// Inside a catch block.
  void fail_with_current_exception(const std::string& where = {});
  Ending ending() const;

  void request_halt();
  /// While this holds, no clock delivers a message.
  bool halting() const { return halting_; }
  /// Takes back request_halt(), unless the run has ended meanwhile.
  void carry_on();

  /// Returns after `seconds`, at a halt, or when nudged.
  void wait(double seconds);
  void nudge();

 private:
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Ending ending_;
  std::atomic<bool> halting_ = false;
  bool nudged_ = false;
};

}  // namespace parasol
