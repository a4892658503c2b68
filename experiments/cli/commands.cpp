#include "experiments/cli/commands.hpp"

#include "experiments/cli/progress_line.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {

int exit_code(const Ending& ending) {
  switch (ending.status) {
    case Status::diverged:
      complain(fmt::format("diverged: {}; try a lower lr, or clip-norm", ending.reason));
      return exit_diverged;
    case Status::failed:
      complain(ending.reason);
      return exit_failed;
    case Status::interrupted:
      // Without a signal, this is the whole replay of a run that was cut short.
      return ending.signal == 0 ? exit_finished : 128 + ending.signal;
    default:
      return exit_finished;
  }
}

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
