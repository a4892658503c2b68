#pragma once

#include <functional>
#include <string>

namespace parasol {

/// Calls `work` in a process of its own, and returns its text. If it throws, crashes or takes
/// longer than that, returns what happened. The caller must have no other threads.
std::string isolated(const std::function<std::string()>& work, int seconds);

}  // namespace parasol
