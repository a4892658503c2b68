#pragma once

#include <string>

namespace parasol {

/// Inside a catch block: what went wrong, never empty, and without libtorch's backtrace.
std::string describe_current_exception();

}  // namespace parasol
