#include "actors/runtime/control.hpp"

#include <chrono>

#include "optimizers/runtime/exceptions.hpp"

namespace parasol {

void Control::end(Ending ending) {
  const std::scoped_lock lock(mutex_);
  if (ending.status > ending_.status) ending_ = std::move(ending);
  halting_ = true;
  changed_.notify_all();
}

void Control::fail_with_current_exception(const std::string& where) {
  const std::string cause = describe_current_exception();
  end({.status = Status::failed, .reason = where.empty() ? cause : where + ": " + cause});
}

Ending Control::ending() const {
  const std::scoped_lock lock(mutex_);
  return ending_;
}

void Control::request_halt() { end({}); }

void Control::carry_on() {
  const std::scoped_lock lock(mutex_);
  halting_ = ending_.status != Status::running;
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
