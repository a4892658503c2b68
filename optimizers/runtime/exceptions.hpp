#pragma once

#include <functional>
#include <string>

namespace parasol {

/// Inside a catch block: what went wrong, never empty, and without libtorch's backtrace.
std::string describe_current_exception();

using Rewording = std::function<std::string(const std::string&)>;

/// Every description in this process then passes through `reword`.
void set_exception_rewording(Rewording reword);

}  // namespace parasol
