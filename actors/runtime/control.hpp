#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <string>

#include "actors/protocol/stop_reason.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {

/// How any thread brings the run to a halt, for good or for a checkpoint.
class Control {
 public:
  explicit Control(Rewording reword_failure = {}) : reword_failure_(std::move(reword_failure)) {}

  /// The first stop stands, unless a graver one follows.
  void end(StopReason stop);
  /// Inside a catch block.
  void fail_with_current_exception(const std::string& where = {});
  StopReason stop_reason() const;

  void request_halt();
  /// While this holds, no executor delivers a message.
  bool halting() const { return halting_; }
  /// Takes back request_halt(), unless the run has ended meanwhile.
  void carry_on();

  /// Returns after `seconds`, at a halt, or when nudged.
  void wait(double seconds);
  void nudge();

 private:
  Rewording reword_failure_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  StopReason stop_;
  std::atomic<bool> halting_ = false;
  bool nudged_ = false;
};

}  // namespace parasol
