#include "optimizers/runtime/own_library.hpp"

#include <dlfcn.h>

namespace parasol {

std::filesystem::path own_library() {
  static const char marker = 0;
  Dl_info library{};
  dladdr(&marker, &library);
  return library.dli_fname;
}

}  // namespace parasol
