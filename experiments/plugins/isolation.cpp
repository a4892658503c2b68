#include "experiments/plugins/isolation.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

constexpr std::size_t longest_text = 4000;

[[noreturn]] void be_child(const std::function<std::string()>& work, int seconds, char* answer) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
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
  void* shared =
      mmap(nullptr, longest_text + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  const auto unmap = c10::make_scope_exit([=] { munmap(shared, longest_text + 1); });
  auto* const answer = static_cast<char*>(shared);
  std::string_view("it ended the process: throw an exception instead").copy(answer, longest_text);

  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a check");
  if (child == 0) be_child(work, seconds, answer);
  int how = 0;
  while (waitpid(child, &how, 0) < 0 && errno == EINTR) {
  }
  if (!WIFSIGNALED(how)) return answer;
  if (WTERMSIG(how) == SIGALRM) {
    return fmt::format(
        "it had not ended after {} s: look for an endless loop, or endless restarts or letters",
        seconds);
  }
  return fmt::format("it crashed ({}): look for an undefined tensor or an index out of range",
                     strsignal(WTERMSIG(how)));
}

}  // namespace parasol
