#include "experiments/cli/commands.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include <ATen/Parallel.h>

#include "data/runfile/hdf5_setup.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/plugins/external_task.hpp"
#include "experiments/spec/code_hash.hpp"
#include "optimizers/devices/device_map.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/block_cache.hpp"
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

/// All that the library leaves to the program, beside catch_stop_signals().
void take_over_process() {
  set_up_hdf5();
  // Now, before a rebuild can replace the library's file.
  build_hash();
  install_block_cache();
  // A task's own code may have started CUDA already.
  if (!can_load_tasks()) hide_unused_gpus();
  // For threads that libtorch starts itself.
  at::set_num_threads(1);
  prepare_maths_thread();
  // A size limit must come back as an error from the write.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace

int exit_code(const StopReason& stop) {
  switch (stop.status) {
    case Status::diverged:
      complain(fmt::format("diverged: {}; try a lower lr, or clip-norm", stop.reason));
      return exit_diverged;
    case Status::failed:
      complain(stop.reason);
      return exit_failed;
    case Status::interrupted:
      // Without a signal, this is the whole replay of a run that was cut short.
      return stop.signal == 0 ? exit_finished : 128 + stop.signal;
    default:
      return exit_finished;
  }
}

int guarded(const std::function<int()>& command) {
  try {
    take_over_process();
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
