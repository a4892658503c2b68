#include "experiments/cli/display.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <fmt/ranges.h>

namespace parasol {
namespace {

constexpr double bar_gap_seconds = 0.1;
constexpr double line_gap_seconds = 5;

/// A reader that has gone away is no reason to stop training, so errors are ignored.
void write_error_stream(const std::string& text) { std::fputs(text.c_str(), stderr); }

bool error_stream_has_room() {
  pollfd stream{.fd = STDERR_FILENO, .events = POLLOUT, .revents = 0};
  return poll(&stream, 1, 0) == 1;
}

std::string duration(double seconds) {
  const auto whole = std::llround(std::min(seconds, 1e12));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string describe(const Experiment& experiment) {
  const Settings& settings = experiment.settings;
  const std::string task =
      settings.has("problem")
          ? settings.text("problem")
          : fmt::format("{} on {}", settings.text("model.name"), settings.text("data.name"));
  return fmt::format("{}, workers {}, window {}, {}, {} clock", settings.text("rule.name"),
                     settings.integer("workers"), settings.integer("window"), task,
                     settings.text("clock"));
}

}  // namespace

void complain(std::string_view text) {
  std::string line = "parasol: ";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    line += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  write_error_stream(line + '\n');
}

ProgressDisplay::ProgressDisplay(const PreparedRun& run)
    : training_(run.experiment.training),
      planned_samples_(planned_samples(training_)),
      terminal_(isatty(STDERR_FILENO) != 0),
      next_draw_(terminal_ ? bar_gap_seconds : 1) {
  if (run.launch.checkpoint) {
    share_at_start_ = share_done(run.launch.checkpoint->server.progress).value_or(0);
  }
}

std::optional<double> ProgressDisplay::share_done(const Progress& progress) const {
  const Budget& budget = training_.budget;
  if (std::isinf(planned_samples_) && std::isinf(budget.seconds)) return std::nullopt;
  return std::min(1.0, std::max({static_cast<double>(progress.samples) / planned_samples_,
                                 static_cast<double>(progress.commits) / budget.commits,
                                 progress.time / budget.seconds}));
}

std::string ProgressDisplay::figures(const Report& report) const {
  const Progress& progress = report.progress;
  if (progress.steps == 0) return "no commit yet";
  std::string text = fmt::format("loss {:.4g}", progress.loss);
  if (!training_.analytic()) text += fmt::format("  accuracy {:.1f}%", 100 * progress.accuracy);
  return text + fmt::format("  staleness {:.1f}", progress.mean_staleness());
}

void ProgressDisplay::update(const Report& report) {
  const double elapsed = elapsed_.seconds();
  // Our caller also watches for signals and checkpoints, so a stalled terminal must not block it.
  if (elapsed < next_draw_ || !error_stream_has_room()) return;
  next_draw_ = elapsed + (terminal_ ? bar_gap_seconds : line_gap_seconds);
  const auto share = share_done(report.progress);
  const bool can_estimate = share && *share > share_at_start_;
  draw(report, share,
       can_estimate ? duration(elapsed * (1 - *share) / (*share - share_at_start_)) + " left"
                    : duration(elapsed) + " so far");
}

void ProgressDisplay::finish(const Outcome& outcome) {
  const bool complete = outcome.ending.status == Status::finished;
  draw(outcome, complete ? 1 : share_done(outcome.progress),
       (complete ? "0:00 left, took " : "stopped at ") + duration(elapsed_.seconds()));
  if (terminal_) write_error_stream("\n");
}

void ProgressDisplay::draw(const Report& report, std::optional<double> share,
                           const std::string& time_text) {
  std::string line = fmt::format("{}  {}  {}",
                                 share ? fmt::format("{:3.0f}%", std::floor(100 * *share))
                                       : fmt::format("{} samples", report.progress.samples),
                                 figures(report), time_text);
  if (!terminal_) {
    write_error_stream(line + '\n');
    return;
  }
  // A line as wide as the terminal would wrap, and \r could not take it back.
  const std::size_t width = terminal_width() - 1;
  constexpr std::size_t usual_text = 66;
  if (share && width > usual_text + 8) {
    const std::size_t cells = std::min<std::size_t>(width - usual_text - 3, 30);
    const auto filled = static_cast<std::size_t>(*share * static_cast<double>(cells));
    line = fmt::format("[{:<{}}] {}", std::string(filled, '#'), cells, line);
  }
  write_error_stream(fmt::format("\r{}\033[K", line.substr(0, width)));
}

std::string summary(const Experiment& experiment, const Outcome& outcome, const std::string& path) {
  const Progress& progress = outcome.progress;
  const auto row = [](std::string_view label, const std::string& text) {
    return fmt::format("  {:<11}{}\n", label, text);
  };
  std::string text = fmt::format("{}: {}\n", name_of(outcome.ending.status), outcome.ending.reason);
  text += row("run", describe(experiment));
  text += row("work", fmt::format("{} samples, {} steps, {} commits, mean staleness {:.2f}",
                                  progress.samples, progress.steps, progress.commits,
                                  progress.mean_staleness()));
  const double rate =
      static_cast<double>(progress.samples) / std::max(progress.train_seconds, 1e-9);
  text += row("time",
              fmt::format("{:.4g} s on the run's clock, {:.4g} s of wall time, {:.0f} samples/s",
                          progress.time, progress.train_seconds, rate));
  // An earlier evaluation would pass for the result of a run that has none.
  if (outcome.ending.status == Status::finished) {
    const auto& metrics = experiment.training.objective->info().metrics;
    std::vector<std::string> results;
    results.reserve(metrics.size());
    for (std::size_t i = 0; i < outcome.evaluation.size(); ++i) {
      results.push_back(fmt::format("{} {:.6g}", metrics[i].name, outcome.evaluation[i]));
    }
    text += row("result", fmt::format("{}", fmt::join(results, ", ")));
  }
  return text + row("file", outcome.resumable ? path + ", which 'parasol resume' continues" : path);
}

}  // namespace parasol
