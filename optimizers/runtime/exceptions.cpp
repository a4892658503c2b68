#include "optimizers/runtime/exceptions.hpp"

#include <mutex>
#include <new>

#include <c10/util/Exception.h>

namespace parasol {
namespace {

/// Runs may share a process.
class SharedRewording {
 public:
  static SharedRewording& instance() {
    static SharedRewording shared;
    return shared;
  }

  Rewording get() {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  void set(Rewording reword) {
    const std::scoped_lock lock(mutex_);
    current_ = std::move(reword);
  }

 private:
  std::mutex mutex_;
  Rewording current_;
};

}  // namespace

std::string describe_current_exception() {
  std::string text;
  try {
    throw;
  } catch (const c10::Error& error) {
    text = error.what_without_backtrace();
  } catch (const std::bad_alloc&) {
    text = "out of memory: use fewer workers, a smaller model or smaller batches";
  } catch (const std::exception& error) {
    text = error.what();
  } catch (...) {
    text = "an exception of unknown type";
  }
  try {
    if (const Rewording reword = SharedRewording::instance().get()) text = reword(text);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a full card may not even answer questions.
  }
  return text.empty() ? "an exception without a message" : text;
}

void set_exception_rewording(Rewording reword) {
  SharedRewording::instance().set(std::move(reword));
}

}  // namespace parasol
