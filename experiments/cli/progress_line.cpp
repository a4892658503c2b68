#include "experiments/cli/progress_line.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include <fmt/format.h>

#include "optimizers/runtime/environment.hpp"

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

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    line += code < 0x20 || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, letter);
  }
  return line;
}

void complain(std::string_view text) { write_error_stream("parasol: " + one_line(text) + '\n'); }

std::string duration(double seconds) {
  const auto whole = std::llround(std::min(seconds, 1e12));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

ProgressLine::ProgressLine(double share_at_start, bool quiet)
    : for_python_(environment("PARASOL_PROGRESS").has_value()),
      silent_(quiet && !for_python_),
      terminal_(!silent_ && !for_python_ && isatty(STDERR_FILENO) != 0),
      next_draw_(terminal_ ? bar_gap_seconds : 1),
      share_at_start_(share_at_start) {
  if (for_python_) next_draw_ = 0;
}

void ProgressLine::update(std::optional<double> share, const std::string& text) {
  const double elapsed = elapsed_.seconds();
  // Our caller also watches for signals and checkpoints, so a stalled terminal must not block it.
  if (silent_ || elapsed < next_draw_ || !error_stream_has_room()) return;
  next_draw_ = elapsed + (terminal_ || for_python_ ? bar_gap_seconds : line_gap_seconds);
  const bool can_estimate = share && *share > share_at_start_;
  draw(share,
       text + "  " +
           (can_estimate ? duration(elapsed * (1 - *share) / (*share - share_at_start_)) + " left"
                         : duration(elapsed) + " so far"));
}

void ProgressLine::finish(bool complete, std::optional<double> share, const std::string& text) {
  draw(complete ? 1 : share,
       text + (complete ? "  0:00 left, took " : "  stopped at ") + duration(elapsed_.seconds()));
  if (terminal_) write_error_stream("\n");
}

void ProgressLine::clear() const {
  if (terminal_) write_error_stream("\r\033[K");
}

void ProgressLine::draw(std::optional<double> share, std::string line) const {
  if (silent_) return;
  if (for_python_) {
    write_error_stream(fmt::format("progress\t{}\t{}\n", share.value_or(NAN), line));
    return;
  }
  if (share) line = fmt::format("{:3.0f}%  {}", std::floor(100 * *share), line);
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

}  // namespace parasol
