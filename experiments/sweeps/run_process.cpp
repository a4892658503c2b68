#include "experiments/sweeps/run_process.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <exception>
#include <memory>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "data/files/checkpoint_file.hpp"
#include "data/runfile/run_reader.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/runs/runs.hpp"
#include "experiments/sweeps/failures.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/child_process.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {

/// In memory that parent and child share.
struct RunProcess::Board {
  std::atomic<int> stop_signal = 0;
  std::atomic<double> share_done = 0;
  std::atomic<double> pause_time = never;
  /// Stays `running` if the process dies.
  std::atomic<Status> status = Status::running;
  std::array<char, 2000> reason{};
  /// Whether a failure left something to carry on from.
  std::atomic<bool> resumable = false;

  /// The parent's claims and buffered output are not the child's to clean up.
  [[noreturn]] void exit_with(const StopReason& stop) {
    stop.reason.copy(reason.data(), reason.size() - 1);
    resumable = stop.resumable;
    status = stop.status;
    _exit(0);
  }
};

namespace {

namespace fs = std::filesystem;

/// A beaten trial goes on only if the best one diverges. A shorter one then starts again.
constexpr double seconds_worth_saving = 2;

std::variant<PreparedRun, AlreadyEnded> prepare_or_resume(RawConfig given,
                                                          const std::string& identity,
                                                          const fs::path& file,
                                                          const Inputs& inputs) {
  if (!fs::exists(file) || !fs::exists(checkpoint_path(file))) {
    PreparedRun run = prepare_restart(std::move(given), file, inputs);
    run.launch.attributes["identity"] = identity;
    // A pruned trial is no work that anybody would miss.
    if (fs::exists(file) && RunReader(file).text("reason") == paused_by_tuning)
      run.earlier_file.clear();
    return run;
  }
  // The files may have moved since, and the machine may be another.
  std::erase_if(given, [](const auto& entry) {
    return !is_operational(entry.first) && !names_file(entry.first, entry.second);
  });
  return prepare_resume(file, given, inputs);
}

void set_pause(Launch& launch, const Pause& pause, const Training& training,
               const RunProcess::Board& board) {
  const auto& metrics = training.objective->info().metrics;
  const auto place = static_cast<std::size_t>(
      std::ranges::find(metrics, pause.metric, &Metric::name) - metrics.begin());
  const auto worth_saving = std::make_shared<bool>(!pause.is_good_enough);
  launch.pause_needs_checkpoint = [worth_saving] { return *worth_saving; };
  launch.pauses_after = [&, place, worth_saving](const Snapshot& snapshot,
                                                 const std::vector<double>& values) {
    const bool met = pause.is_good_enough && pause.is_good_enough(values.at(place));
    if (met || snapshot.wall_time > seconds_worth_saving) *worth_saving = true;
    const Pause now{.time = board.pause_time, .samples = pause.samples};
    return met || now.is_past(snapshot.time, static_cast<double>(snapshot.samples));
  };
}

StopReason carry_out(const PlannedRun& planned, const fs::path& file, const Inputs& inputs,
                     int threads, const std::function<int()>& pending_signal, const Pause& pause,
                     RunProcess::Board& board) {
  RawConfig given = planned.given;
  given["threads"] = std::to_string(threads);
  auto prepared = prepare_or_resume(std::move(given), planned.identity, file, inputs);
  auto* run = std::get_if<PreparedRun>(&prepared);
  if (run == nullptr) return std::get<AlreadyEnded>(prepared).stop;
  set_pause(run->launch, pause, run->experiment.training, board);
  const Observer observer{
      .pending_signal = [&] { return std::max(board.stop_signal.load(), pending_signal()); },
      .on_progress =
          [&](const Report& report) {
            board.share_done = share_done(run->experiment.training, report.progress).value_or(0);
          }};
  return run->execute(observer).stop;
}

/// In a child: an exception that ends the process, as lack of memory can, must leave its cause.
void report_termination_to(RunProcess::Board& board) {
  static RunProcess::Board* const own = &board;
  std::set_terminate([] {
    if (!std::current_exception()) std::abort();
    own->exit_with({.status = Status::failed, .reason = describe_current_exception()});
  });
}

/// Any other signal was sent by a user, a scheduler or a limit.
bool is_crash(int signal) {
  return std::ranges::count(std::array{SIGSEGV, SIGABRT, SIGFPE, SIGILL, SIGTRAP}, signal) > 0;
}

}  // namespace

RunProcess::RunProcess(const PlannedRun& run, const fs::path& file, const Inputs& inputs,
                       int threads, const std::function<int()>& pending_signal, const Pause& pause)
    : board_(share_with_children<Board>()) {
  pause_after(pause.time);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot start a run");
  }
  end_ = Descriptor(ends[0]);
  const Descriptor held_by_child(ends[1]);
  process_ = fork_dependent("a run");
  if (process_ > 0) return;

  report_termination_to(*board_);
  try {
    board_->exit_with(carry_out(run, file, inputs, threads, pending_signal, pause, *board_));
  } catch (const InputError& error) {
    // The same run passed every check in the parent, so its surroundings have changed.
    board_->exit_with({.status = Status::failed, .reason = error.what(), .resumable = true});
  } catch (...) {
    board_->exit_with({.status = Status::failed, .reason = describe_current_exception()});
  }
}

RunProcess::~RunProcess() {
  if (process_ == 0) return;
  stop(SIGTERM);
  wait_for_child(process_);
}

double RunProcess::share_done() const { return board_->share_done; }

void RunProcess::stop(int signal) { board_->stop_signal = signal; }

void RunProcess::pause_after(double time) { board_->pause_time = time; }

RunStanding RunProcess::finish() {
  const int how = wait_for_child(std::exchange(process_, 0));
  const std::string reason = board_->reason.data();
  switch (board_->status.load()) {
    case Status::finished:
      return {.state = RunState::finished};
    case Status::diverged:
      return {.state = RunState::diverged, .cause = reason};
    case Status::interrupted:
      return {.state = RunState::cut};
    case Status::failed:
      return {.state = RunState::failed,
              .cause = reason,
              .lasting = !board_->resumable && !is_machine_fault(reason)};
    case Status::running:
      break;
  }
  const int signal = WIFSIGNALED(how) ? WTERMSIG(how) : 0;
  if (is_crash(signal)) {
    return {.state = RunState::failed,
            .cause = fmt::format("its process crashed: {}", strsignal(signal))};
  }
  return {.state = RunState::failed,
          .cause = signal == 0 || signal == SIGKILL
                       ? "its process was killed, perhaps for lack of memory"
                       : fmt::format("its process was killed: {}", strsignal(signal)),
          .lasting = false};
}

}  // namespace parasol
