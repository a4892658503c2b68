#pragma once

#include <functional>
#include <stdexcept>
#include <string>

namespace parasol {

/// Inside a catch block: what went wrong, never empty, and without libtorch's backtrace.
std::string describe_current_exception();

/// Gives a better message for a failure, or the same. It does not throw.
using Rewording = std::function<std::string(const std::string&)>;

/// An exception that `reword` has a better message for is nested in one with that message.
template <class Work>
auto with_reworded_errors(const Rewording& reword, Work work) {
  try {
    return work();
  } catch (const std::exception&) {
    const std::string text = describe_current_exception();
    const std::string better = reword ? reword(text) : text;
    if (better == text) throw;
    std::throw_with_nested(std::runtime_error(better));
  }
}

}  // namespace parasol
