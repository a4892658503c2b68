#include <cstdio>
#include <cstdlib>

#include "experiments/cli/commands.hpp"
#include "experiments/plugins/external_task.hpp"

namespace parasol {
namespace {

/// libtorch takes a tenth of a second to unregister its operators. What is made after this call,
/// such as a plug-in's static objects, is still destroyed. A sanitizer reports at the very end.
void skip_libtorch_teardown() {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  const auto leave = [](int code, void* /*argument*/) {
    std::fflush(nullptr);
    std::_Exit(code);
  };
  on_exit(leave, nullptr);
#endif
}

int dispatch_or_hand_over(const Words& words) {
  try {
    return dispatch(words);
  } catch (const NeedsPython&) {
    // The order of a set must not change a result.
    setenv("PYTHONHASHSEED", "0", /*replace=*/1);
    return python_command("host", words);
  }
}

}  // namespace
}  // namespace parasol

int main(int argc, char** argv) {
  parasol::skip_libtorch_teardown();
  return parasol::guarded([&] { return parasol::dispatch_or_hand_over({argv + 1, argv + argc}); });
}
