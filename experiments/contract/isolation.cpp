#include "experiments/contract/isolation.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>

#include <fmt/format.h>

#include "optimizers/runtime/child_process.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

constexpr std::size_t longest_text = 4000;

[[noreturn]] void be_child(const std::function<std::string()>& work, int seconds, char* answer) {
  std::signal(SIGALRM, SIG_DFL);
  alarm(static_cast<unsigned>(seconds));
  std::string text;
  try {
    text = work();
  } catch (...) {
    text = describe_current_exception();
  }
  answer[text.copy(answer, longest_text)] = '\0';
  std::fflush(nullptr);
  _exit(0);
}

}  // namespace

std::string isolated(const std::function<std::string()>& work, int seconds) {
  const auto shared = share_with_children<std::array<char, longest_text + 1>>();
  char* const answer = shared->data();
  std::string_view("it ended the process: throw an exception instead").copy(answer, longest_text);

  std::fflush(nullptr);
  const pid_t child = fork_dependent("a check");
  if (child == 0) be_child(work, seconds, answer);
  const int how = wait_for_child(child);
  if (!WIFSIGNALED(how)) return answer;
  if (WTERMSIG(how) == SIGALRM) {
    return fmt::format(
        "it had not ended after {} s: look for an endless loop, or endless restarts or messages",
        seconds);
  }
  return fmt::format("it crashed ({}): look for an undefined tensor or an index out of range",
                     strsignal(WTERMSIG(how)));
}

}  // namespace parasol
