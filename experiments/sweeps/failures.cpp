#include "experiments/sweeps/failures.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

namespace parasol {

bool is_machine_fault(std::string_view cause) {
  const auto says = [&](std::string_view sign) {
    return cause.find(sign) != std::string_view::npos;
  };
  constexpr std::array signs{"cannot write ",      "cannot start ",   "out of memory",
                             "bad_alloc",          "allocate memory", "_STATUS_ALLOC_FAILED",
                             "busy or unavailable"};
  constexpr std::array errors{ENOSPC, EDQUOT, EFBIG, EROFS, EIO, ESTALE, EMFILE, ENFILE, EAGAIN};
  return std::ranges::any_of(signs, says) ||
         std::ranges::any_of(errors, [&](int error) { return says(std::strerror(error)); });
}

}  // namespace parasol
