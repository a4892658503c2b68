#include "experiments/cli/log_process.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "experiments/cli/commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/child_process.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

[[noreturn]] void become_log_command(const Descriptor& input, const Words& words) {
  // Ctrl-C must leave it the time to write the last rows.
  setpgid(0, 0);
  dup2(input.get(), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    python_command("log", words);
  } catch (...) {
    complain(describe_current_exception());
  }
  _exit(exit_failed);
}

}  // namespace

LogProcess::LogProcess(const std::string& tool, const std::string& path) {
  if (tool == "none") return;
  {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot start the log");
    socket_ = Descriptor(ends[0]);
    const Descriptor other_end(ends[1]);
    process_ = fork();
    if (process_ < 0)
      throw std::system_error(errno, std::generic_category(), "cannot start the log");
    if (process_ == 0) become_log_command(other_end, {"--follow", "--to", tool, "--", path});
  }
  char ready = 0;
  if (TEMP_FAILURE_RETRY(read(socket_.get(), &ready, 1)) == 1) return;
  wait_for_child(process_);
  throw InputError("log {} cannot start: mend the cause above, or give --log none", tool);
}

LogProcess::~LogProcess() {
  if (process_ == 0) return;
  shutdown(socket_.get(), SHUT_WR);
  wait_for_child(process_);
}

void LogProcess::begin() {
  if (process_ != 0 && !std::exchange(begun_, true)) send(socket_.get(), "\n", 1, MSG_NOSIGNAL);
}

}  // namespace parasol
