#include <c10/util/ScopeExit.h>

#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/contract/contract.hpp"
#include "experiments/contract/isolation.hpp"
#include "experiments/plugins/scaffold.hpp"
#include "experiments/runs/installation.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/sweeps/slurm.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

namespace fs = std::filesystem;

int new_rule_command(const Words& words) {
  const std::vector options{Setting::flag("peer", "write a peer, which has no server"),
                            Setting::flag("python", "write it in Python, which needs no compiler")};
  const Arguments arguments = parse_arguments(words, options);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol new-rule NAME [--peer] [--python] [--out DIR]\n\n"
        "Writes a working rule, its test and for C++ a CMake file into DIR, by default ./NAME.\n{}",
        describe_settings({{.title = "Options", .settings = options}}));
    return exit_finished;
  }
  if (arguments.positional.size() != 1 || !arguments.given.empty() || arguments.force) {
    throw InputError("new-rule takes one name: write parasol new-rule NAME [--peer] [--out DIR]");
  }
  const std::string& name = arguments.positional.front();
  const std::string folder = arguments.out.value_or(name);
  const bool python = arguments.options.flag("python");
  write_scaffold(name, {.peer = arguments.options.flag("peer"), .python = python}, folder,
                 {.templates = installation().resources / "experiments/plugins/templates",
                  .cmake_package = installation().cmake_package});
  if (python) {
    fmt::print(
        "Wrote rule.py and test_trace.py. Next:\n\n"
        "  cd {}\n"
        "  parasol check-rule rule.py:Mine\n"
        "  python test_trace.py\n",
        shell_word(folder));
    return exit_finished;
  }
  fmt::print(
      "Wrote {0}.cpp, test_trace.py and CMakeLists.txt. Next:\n\n"
      "  cd {1}\n"
      "  cmake -B build && cmake --build build\n"
      "  parasol check-rule {0} --plugin build/{0}.so\n",
      name, shell_word(folder));
  return exit_finished;
}

int check_rule_command(const Words& words) {
  const std::vector options{Setting::integer("patience", "seconds after which a check has hung")
                                .at_least(1)
                                .at_most(1e6)
                                .by_default(60)};
  const Arguments arguments = parse_arguments(with_short_rule_name(words), options);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol check-rule NAME [--plugin FILE.so] [settings]\n"
        "       parasol check-rule FILE.py:NAME [settings]\n\n"
        "Makes short runs that every rule must pass, and exits 1 if one does not. The settings "
        "may\n"
        "be rule.*, optimizer (by default sgd), optimizer.*, server-optimizer, "
        "compression,\ncompression.*, lr, window and workers.\n{}",
        describe_settings({{.title = "Options", .settings = options}}));
    return exit_finished;
  }
  if (arguments.positional.size() != 1 || arguments.given.contains("rule.name") || arguments.out ||
      arguments.force) {
    throw InputError(
        "check-rule takes one name: write parasol check-rule FILE.py:NAME, or "
        "parasol check-rule NAME --plugin FILE.so");
  }
  RawConfig rule = arguments.given;
  rule["rule.name"] = arguments.positional.front();
  check_contract_settings(rule);

  const fs::path folder = fs::temp_directory_path() / ("parasol-check-" + new_run_id());
  fs::create_directory(folder);
  const auto tidy = c10::make_scope_exit([&] {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  });
  const auto patience = static_cast<int>(arguments.options.integer("patience"));
  int failures = 0;
  for (const Clause& clause : contract()) {
    const std::string fault = isolated([&] { return clause.check(rule, folder); }, patience);
    if (fault.empty()) {
      fmt::print("ok      {}\n", clause.name);
      continue;
    }
    fmt::print("FAILED  {}: {}\n", clause.name, one_line(fault));
    ++failures;
    if (&clause == &contract().front()) break;
  }
  return failures == 0 ? exit_finished : exit_failed;
}

}  // namespace parasol
