#include "experiments/cli/commands.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "experiments/cli/progress_line.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

/// A pipe fails only when its reader has seen enough, as `head` does.
bool output_is_lost() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return false;
  struct stat output{};
  return fstat(STDOUT_FILENO, &output) != 0 || !S_ISFIFO(output.st_mode);
}

}  // namespace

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
    // A size limit must come back as an error from the write.
    std::signal(SIGXFSZ, SIG_IGN);
    const int code = command();
    if (!output_is_lost()) return code;
    complain("cannot write the standard output: make room on its disk, or send it elsewhere");
    return code == exit_finished ? exit_failed : code;
  } catch (const InputError& error) {
    complain(error.what());
    return exit_bad_input;
  } catch (...) {
    complain(describe_current_exception());
    return exit_failed;
  }
}

}  // namespace parasol
