#pragma once

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace parasol {

/// The user's input is at fault. The message is one line that names the cause and the fix.
class InputError : public std::runtime_error {
 public:
  template <class... Args>
  explicit InputError(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

}  // namespace parasol
