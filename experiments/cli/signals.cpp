#include "experiments/cli/signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace parasol {
namespace {

std::atomic<int> first_signal = 0;
std::atomic<std::int64_t> first_milliseconds = 0;

void on_signal(int number) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t milliseconds = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  // Launchers often signal a process and its group both, and that is one request.
  std::int64_t first = 0;
  if (first_milliseconds.compare_exchange_strong(first, milliseconds)) {
    first_signal = number;
  } else if (milliseconds - first >= 1000) {
    _exit(128 + number);
  }
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  // Under nohup, a hang-up stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  // A closed pipe must come back as an error from the write.
  std::signal(SIGPIPE, SIG_IGN);
}

int pending_signal() { return first_signal; }

}  // namespace parasol
