#include "optimizers/runtime/exceptions.hpp"

#include <new>

#include <c10/util/Exception.h>

namespace parasol {
namespace {

Rewording& rewording() {
  static Rewording current;
  return current;
}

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
    if (rewording()) text = rewording()(text);
  } catch (...) {  // NOLINT(bugprone-empty-catch): a full card may not even answer questions.
  }
  return text.empty() ? "an exception without a message" : text;
}

void set_exception_rewording(Rewording reword) { rewording() = std::move(reword); }

}  // namespace parasol
