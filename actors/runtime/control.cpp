#include "actors/runtime/control.hpp"

#include <chrono>

#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// Outer exceptions only say where it happened.
std::exception_ptr innermost(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::nested_exception& outer) {
    return outer.nested_ptr() ? innermost(outer.nested_ptr()) : thrown;
  } catch (...) {
    return thrown;
  }
}

}  // namespace

void Control::end(StopReason stop) {
  const std::scoped_lock lock(mutex_);
  if (stop.status > stop_.status) stop_ = std::move(stop);
  halting_ = true;
  changed_.notify_all();
}

void Control::fail_with_current_exception(const std::string& where) {
  std::string cause = describe_current_exception();
  if (reword_failure_) cause = reword_failure_(cause);
  end({.status = Status::failed,
       .reason = where.empty() ? cause : where + ": " + cause,
       .exception = innermost(std::current_exception())});
}

StopReason Control::stop_reason() const {
  const std::scoped_lock lock(mutex_);
  return stop_;
}

void Control::request_halt() { end({}); }

void Control::carry_on() {
  const std::scoped_lock lock(mutex_);
  halting_ = stop_.status != Status::running;
}

void Control::wait(double seconds) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, std::chrono::duration<double>(seconds),
                    [&] { return halting_ || nudged_; });
  nudged_ = false;
}

void Control::nudge() {
  const std::scoped_lock lock(mutex_);
  nudged_ = true;
  changed_.notify_all();
}

}  // namespace parasol
