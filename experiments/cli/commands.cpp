#include "experiments/cli/commands.hpp"

#include "experiments/cli/progress_line.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {

int guarded(const std::function<int()>& command) {
  try {
    prepare_maths_thread();
    return command();
  } catch (const InputError& error) {
    complain(error.what());
    return exit_bad_input;
  } catch (...) {
    complain(describe_current_exception());
    return exit_failed;
  }
}

}  // namespace parasol
