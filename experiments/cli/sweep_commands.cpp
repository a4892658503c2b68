// sweep, status, and the main function of experiment binaries.

#include <algorithm>
#include <cstdio>
#include <limits>

#include "actors/runtime/cores.hpp"
#include "data/files/atomic_file.hpp"
#include "data/readers/text_file.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/log_process.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/cli/signals.hpp"
#include "experiments/cli/sweep_display.hpp"
#include "experiments/cli/sweep_main.hpp"
#include "experiments/runs/installation.hpp"
#include "experiments/sweeps/resume_sweep.hpp"
#include "experiments/sweeps/slurm.hpp"
#include "experiments/sweeps/sweep_file.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_listed_at_end = 10;
constexpr int usual_tasks = 16;
/// For a dry run without --out: a place where no run can lie.
constexpr const char* no_folder = "/dev/null/sweep";

std::vector<Setting> sweep_options() {
  return {
      Setting::flag("dry-run", "list the runs with their time and disk, and write nothing"),
      Setting::flag("csv", "make that list CSV, with identities for labels"),
      Setting::real("memory", "GB for all runs at once; by default 80% of what is free").above(0),
      Setting::flag("retry-failed", "also try again the runs that failed by their own fault"),
      Setting::flag("no-wait", "end without waiting for the last runs of other processes"),
      Setting::real("claim-seconds", "after which other machines take a silent process's runs")
          .at_least(2)
          .by_default(SweepOptions().lease_seconds),
      Setting::flag("table", "end with the table of 'parasol table DIR'"),
      Setting::flag("slurm", "write DIR/sweep.sbatch, a job array, instead of running"),
      Setting::integer("tasks", fmt::format("of that array, at most; by default {}", usual_tasks))
          .at_least(1)
          .at_most(1000)};
}

void print_help(std::string_view usage) {
  fmt::print(
      "Usage: {} [settings] --out DIR\n\n"
      "Does the runs that DIR lacks. Any setting of 'parasol run' may be a flag, and wins over "
      "the\n"
      "sweep. A list (--lr 0.01,0.1), a range of whole numbers (--seed 1..3) or a repeated flag\n"
      "(--model mlp:64 --model mlp:64,64) is an axis. --threads is for all runs together.\n{}",
      usage, describe_settings({{.title = "Options", .settings = sweep_options()}}));
}

std::vector<std::string> values_in(const std::string& name, const std::string& text) {
  const Setting& setting = any_declaration(name);
  const bool may_hold_commas =
      setting.kind == Setting::Kind::reals ||
      (setting.kind == Setting::Kind::text && setting.choices.empty() && name != "problem");
  if (may_hold_commas || trimmed(text).empty()) return {text};
  std::vector<std::string> values;
  for (const std::string& part : split(text, ',')) {
    const auto dots = part.find("..");
    if (dots == std::string::npos || setting.kind != Setting::Kind::integer) {
      values.push_back(part);
      continue;
    }
    const auto first = parse_integer(part.substr(0, dots));
    const auto last = parse_integer(part.substr(dots + 2));
    if (!first || !last || *first < 0 || *last < *first || *last - *first >= most_runs) {
      throw InputError("{} cannot be '{}': give a rising range of up to {} numbers, such as 1..5",
                       name, part, most_runs);
    }
    for (std::int64_t i = 0; i <= *last - *first; ++i) values.push_back(to_text(*first + i));
    check_sweep_size(values.size());
  }
  return values;
}

void apply_flags(Sweep& sweep, const Arguments& arguments) {
  std::vector<std::string> done;
  for (const auto& [name, first] : arguments.in_order) {
    if (!arguments.given.contains(name) || std::ranges::count(done, name) > 0) continue;
    done.push_back(name);
    std::vector<std::string> values;
    for (const auto& [other, text] : arguments.in_order) {
      if (other == name) std::ranges::copy(values_in(name, text), std::back_inserter(values));
      check_sweep_size(values.size());
    }
    sweep.override_with(name, values);
  }
}

/// A setting that, in a sweep, speaks of the whole rather than of each run.
std::optional<Value> take_for_whole(Sweep& sweep, const std::string& name) {
  const auto given = sweep.fixed.extract(name);
  const auto has_it = [&](const auto& entry) { return entry.second.has(name); };
  if (sweep.has(name) || std::ranges::any_of(sweep.per_rule, has_it)) {
    throw InputError("{} is for the whole sweep: give it one value", name);
  }
  return given ? std::optional(declaration(name).parse(given.mapped())) : std::nullopt;
}

SweepOptions options_of(const Arguments& arguments, Sweep& sweep) {
  const Settings& own = arguments.options;
  if (arguments.force) throw InputError("a sweep never replaces a run: remove --force");
  if (own.has("tasks") && !own.flag("slurm")) throw InputError("--tasks needs --slurm: add it");
  if (own.flag("csv") && !own.flag("dry-run")) throw InputError("--csv needs --dry-run: add it");
  if (own.flag("dry-run") && own.flag("slurm")) {
    throw InputError("--dry-run writes nothing, and --slurm a script: choose one");
  }
  if (arguments.out.value_or("").empty() && !own.flag("dry-run")) {
    throw InputError("no folder is named: add --out DIR");
  }
  const auto threads = take_for_whole(sweep, "threads");
  return {.folder = arguments.out.value_or(no_folder),
          .threads = threads ? static_cast<int>(std::get<std::int64_t>(*threads)) : 0,
          .memory_bytes = 1e9 * own.real_or("memory", 0),
          .lease_seconds = own.real("claim-seconds"),
          .retry_failed = own.flag("retry-failed"),
          .wait = !own.flag("no-wait")};
}

int write_job_array(const Sweep& sweep, SweepOptions options, const Arguments& arguments,
                    Words command) {
  if (options.retry_failed) {
    throw InputError("every task would retry a failed run: delete its .failed file instead");
  }
  options.threads = std::max(options.threads, 1);
  options.other_machines = true;
  const SweepEstimate estimate = estimate_sweep(sweep, options);
  prepare_sweep(sweep, options);
  const fs::path folder = fs::absolute(options.folder);
  if (!arguments.positional.empty()) {
    // A copy, so that an edit does not change the tasks that are still queued.
    command.push_back(folder / "slurm-sweep.toml");
    write_atomically(command.back(),
                     read_text_file(arguments.positional.front(), std::numeric_limits<int>::max()));
  }
  for (const auto& [name, text] : arguments.in_order) {
    if (name == "slurm" || name == "tasks" || name == "out" || name == "threads") continue;
    command.push_back(fmt::format("--{}={}", name, text));
  }
  command.insert(command.end(), {fmt::format("--threads={}", options.threads), "--no-wait",
                                 "--out=" + folder.string()});
  const auto tasks = static_cast<int>(arguments.options.real_or("tasks", usual_tasks));
  write_atomically(folder / "sweep.sbatch", slurm_script(estimate, peak_memory(), command, tasks));
  fmt::print("{}Submit with: (cd {} && sbatch sweep.sbatch)\n", describe_totals(estimate),
             shell_word(folder.string()));
  return exit_finished;
}

SweepState run_and_show(const std::function<SweepState(const SweepObserver&)>& run,
                        const SweepOptions& options, bool quiet, const std::string& log_tool) {
  LogProcess log(log_tool, options.folder.string());
  catch_stop_signals();
  std::optional<ProgressLine> line;
  SweepProgress latest;
  SweepObserver observer{.pending_signal = pending_signal};
  observer.on_warning = [](const std::string& warning) { complain("warning: " + warning); };
  observer.on_failure = [&](const RunSlot& slot, const std::string& cause) {
    if (line) line->clear();
    complain(fmt::format("{} failed: {}", slot.file.filename().string(), cause));
  };
  observer.on_progress = [&](const SweepProgress& progress) {
    latest = progress;
    log.begin();
    if (!line) line.emplace(progress.share_done, quiet);
    line->update(progress.share_done, describe_counts(progress));
  };
  SweepState state = run(observer);
  if (line) line->finish(pending_signal() == 0, latest.share_done, describe_counts(latest));
  fmt::print("{}", describe_sweep(state, options.folder.string(), most_listed_at_end));
  std::fflush(stdout);
  return state;
}

/// Says why, if a run failed.
int exit_code_of(const SweepState& state) {
  if (pending_signal() != 0) return 128 + pending_signal();
  const auto has_failed = [](const SweepRun& run) {
    return run.standing.state == RunState::failed;
  };
  const auto failed = std::ranges::find_if(state.runs, has_failed);
  if (failed == state.runs.end()) return exit_finished;
  const bool lasting = std::ranges::any_of(
      state.runs, [&](const SweepRun& run) { return has_failed(run) && run.standing.lasting; });
  complain(fmt::format("some runs failed ({}): mend the cause, and repeat {}",
                       failed->standing.cause, lasting ? "with --retry-failed" : "the sweep"));
  return exit_failed;
}

/// `program` is how a Slurm task starts the same sweep.
int carry_out(Sweep sweep, const Arguments& arguments, const Words& program,
              const std::function<void(const SweepState&)>& conclude) {
  apply_flags(sweep, arguments);
  const SweepOptions options = options_of(arguments, sweep);
  const bool quiet = take_for_whole(sweep, "quiet") == Value(true);
  const std::string log_tool = to_text(take_for_whole(sweep, "log").value_or(std::string("none")));
  const bool with_table = arguments.options.flag("table");
  if (with_table && (arguments.options.flag("slurm") || arguments.options.flag("dry-run")))
    throw InputError("--table has no effect where nothing is run: remove it");
  if (arguments.options.flag("slurm")) return write_job_array(sweep, options, arguments, program);
  if (arguments.options.flag("dry-run")) {
    const SweepEstimate estimate = estimate_sweep(sweep, options);
    for (const auto& warning : estimate.warnings) complain("warning: " + warning);
    const auto in_words = quiet ? describe_totals : describe_estimate;
    fmt::print("{}", (arguments.options.flag("csv") ? estimate_as_csv : in_words)(estimate));
    return exit_finished;
  }

  const SweepState state = run_and_show(
      [&](const SweepObserver& observer) { return run_sweep(sweep, options, observer); }, options,
      quiet, log_tool);
  if (const int code = exit_code_of(state); code != exit_finished) return code;
  const auto any = [&](auto test) { return std::ranges::any_of(state.runs, test); };
  const bool open = any([](const SweepRun& run) { return !run.standing.ended(); });
  // Tuning found nothing to run, since every candidate diverged.
  if (any([](const SweepRun& run) { return run.file.empty(); })) return exit_diverged;
  if (!open) conclude(state);
  if (!with_table) return exit_finished;
  std::ignore = std::fflush(stdout);
  return python_command("table", {fs::absolute(options.folder).string()});
}

std::string this_program() { return installation().program.string(); }

}  // namespace

int sweep_command(const Words& words) {
  const Arguments arguments = parse_arguments(words, sweep_options());
  if (arguments.help) {
    print_help("parasol sweep [SWEEP.toml]");
    return exit_finished;
  }
  if (arguments.positional.size() > 1) {
    throw InputError("unexpected '{}': give one sweep file, and lists as --NAME A,B,C",
                     arguments.positional[1]);
  }
  if (arguments.positional.empty() && arguments.given.empty()) {
    throw InputError("nothing to sweep: give a file, or flags such as --rule agn,adag");
  }
  return carry_out(
      arguments.positional.empty() ? Sweep() : read_sweep_file(arguments.positional.front()),
      arguments, {this_program(), "sweep"}, [](const SweepState&) {});
}

int resume_sweep_command(const std::string& folder, const Words& words) {
  const Arguments arguments = parse_arguments(words);
  SweepOptions options{.folder = folder};
  bool quiet = false;
  for (const auto& [name, text] : arguments.given) {
    if (name != "threads" && name != "quiet") {
      throw InputError("{} is fixed by the sweep: remove it (you may set threads, quiet)", name);
    }
    const Value value = declaration(name).parse(text);
    if (name == "quiet") quiet = std::get<bool>(value);
    if (name == "threads") options.threads = static_cast<int>(std::get<std::int64_t>(value));
  }
  const SweepState state =
      run_and_show([&](const SweepObserver& observer) { return resume_sweep(options, observer); },
                   options, quiet, "none");
  if (const int code = exit_code_of(state); code != exit_finished) return code;
  if (std::ranges::all_of(state.runs, [](const SweepRun& run) { return run.standing.ended(); }))
    return exit_finished;
  complain("some runs wait for trials that could not be compared: repeat the sweep");
  return exit_failed;
}

int status_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol status DIR\n\n"
        "Counts a sweep's runs, and lists the failed, diverged, running and cut ones.\n");
    return exit_finished;
  }
  const std::string& folder = sole_operand(arguments, "status DIR");
  fmt::print("{}",
             describe_sweep(read_sweep(folder), folder, std::numeric_limits<std::size_t>::max()));
  return exit_finished;
}

int sweep_main(int argc, char** argv, const std::function<void(Sweep&)>& describe,
               const std::function<void(const SweepState&)>& conclude) {
  return guarded([&] {
    const Arguments arguments = parse_arguments({argv + 1, argv + argc}, sweep_options());
    if (arguments.help) {
      print_help(fs::path(this_program()).filename().string());
      return exit_finished;
    }
    if (!arguments.positional.empty()) {
      throw InputError("unexpected '{}': give settings as --NAME VALUE", arguments.positional[0]);
    }
    Sweep sweep;
    describe(sweep);
    return carry_out(std::move(sweep), arguments, {this_program()}, conclude);
  });
}

}  // namespace parasol
