#include "optimizers/runtime/exceptions.hpp"

#include <new>

#include <c10/util/Exception.h>

namespace parasol {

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
  return text.empty() ? "an exception without a message" : text;
}

}  // namespace parasol
