#include "experiments/sweeps/run_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "data/files/checkpoint_file.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/runs/identity.hpp"
#include "experiments/runs/runs.hpp"
#include "optimizers/runtime/child_process.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {

/// In memory that parent and child share.
struct RunProcess::Board {
  std::atomic<int> stop_signal = 0;
  std::atomic<double> share_done = 0;
  /// Stays `running` if the process dies.
  std::atomic<Status> status = Status::running;
  std::array<char, 2000> reason{};
};

namespace {

namespace fs = std::filesystem;

std::variant<PreparedRun, AlreadyEnded> prepare(Given given, const fs::path& file,
                                                const Inputs& inputs) {
  if (!fs::exists(file) || !fs::exists(checkpoint_path(file))) {
    return prepare_run(std::move(given), {.path = file, .force = true}, inputs);
  }
  // The files may have moved since, and the machine may be another.
  std::erase_if(given, [](const auto& entry) {
    return !is_operational(entry.first) && !names_model_input(entry.first, entry.second) &&
           entry.first != "plugin" && entry.first != "cluster.from";
  });
  return prepare_resume(file, given, inputs);
}

Ending carry_out(const PlannedRun& planned, const fs::path& file, const Inputs& inputs, int threads,
                 const std::function<int()>& pending_signal, RunProcess::Board& board) {
  Given given = planned.given;
  given["threads"] = std::to_string(threads);
  auto prepared = prepare(std::move(given), file, inputs);
  auto* run = std::get_if<PreparedRun>(&prepared);
  if (run == nullptr) return std::get<AlreadyEnded>(prepared).ending;
  const Observer observer{
      .pending_signal = [&] { return std::max(board.stop_signal.load(), pending_signal()); },
      .on_progress =
          [&](const Report& report) {
            board.share_done = share_done(run->experiment.training, report.progress).value_or(0);
          }};
  return run->execute(observer).ending;
}

}  // namespace

RunProcess::RunProcess(const PlannedRun& run, const fs::path& file, const Inputs& inputs,
                       int threads, const std::function<int()>& pending_signal)
    : board_(share_with_children<Board>()) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a run");
  }
  end_ = Descriptor(ends[0]);
  const Descriptor held_by_child(ends[1]);
  process_ = fork_dependent("a run");
  if (process_ > 0) return;

  Ending ending;
  try {
    ending = carry_out(run, file, inputs, threads, pending_signal, *board_);
  } catch (...) {
    ending = {.status = Status::failed, .reason = describe_current_exception()};
  }
  ending.reason.copy(board_->reason.data(), board_->reason.size() - 1);
  board_->status = ending.status;
  // The parent's claims and buffered output are not ours to clean up.
  _exit(0);
}

RunProcess::~RunProcess() {
  if (process_ == 0) return;
  stop(SIGTERM);
  wait_for_child(process_);
}

double RunProcess::share_done() const { return board_->share_done; }

void RunProcess::stop(int signal) { board_->stop_signal = signal; }

RunProcess::Result RunProcess::finish() {
  const int how = wait_for_child(std::exchange(process_, 0));
  const std::string reason = board_->reason.data();
  switch (board_->status.load()) {
    case Status::finished:
      return {.standing = {.state = RunState::finished}};
    case Status::diverged:
      return {.standing = {.state = RunState::diverged, .cause = reason}};
    case Status::interrupted:
      return {.standing = {.state = RunState::cut}};
    case Status::failed:
      return {.standing = {.state = RunState::failed, .cause = reason}};
    case Status::running:
      break;
  }
  const int signal = WIFSIGNALED(how) ? WTERMSIG(how) : 0;
  if (signal == 0 || signal == SIGKILL) {
    return {.standing = {.state = RunState::failed,
                         .cause = "its process was killed, perhaps for lack of memory"},
            .lasting = false};
  }
  return {.standing = {.state = RunState::failed,
                       .cause = fmt::format("its process crashed: {}", strsignal(signal))}};
}

}  // namespace parasol
