#include "experiments/cli/sweep_display.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "experiments/cli/progress_line.hpp"

namespace parasol {
namespace {

const char* name_of(RunState state) { return run_state_names.at(static_cast<std::size_t>(state)); }

std::string size_text(double bytes) {
  return bytes < 1e9 ? fmt::format("{:.1f} MB", bytes / 1e6)
                     : fmt::format("{:.1f} GB", bytes / 1e9);
}

std::string labelled(std::string_view label, const std::string& text) {
  return fmt::format("  {:<10}{}\n", label, one_line(text));
}

SweepProgress count_runs(const SweepState& state) {
  SweepProgress progress;
  for (const SweepRun& run : state.runs) {
    ++progress.counts.at(static_cast<std::size_t>(run.standing.state));
  }
  return progress;
}

std::string list_runs(const SweepState& state, RunState wanted, std::size_t most_listed) {
  std::string text;
  std::size_t found = 0;
  for (const SweepRun& run : state.runs) {
    if (run.standing.state != wanted || run.file.empty() || found++ >= most_listed) continue;
    const std::string cause = wanted == RunState::cut
                                  ? "a repeat resumes it, or after an upgrade 'parasol resume DIR'"
                                  : run.standing.cause;
    text += labelled(name_of(wanted), run.file.filename().string() + ": " + cause);
  }
  if (found <= most_listed) return text;
  return text + labelled(name_of(wanted),
                         fmt::format("{} more, which 'parasol status' lists", found - most_listed));
}

}  // namespace

std::string describe_counts(const SweepProgress& progress) {
  std::vector<std::string> parts;
  for (std::size_t state = 0; state < run_state_names.size(); ++state) {
    if (progress.counts.at(state) == 0 && state > 0) continue;
    parts.push_back(fmt::format("{} {}", progress.counts.at(state), run_state_names.at(state)));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string describe_sweep(const SweepState& state, const std::string& folder,
                           std::size_t most_listed) {
  const auto trials = std::ranges::count_if(state.runs, &SweepRun::trial);
  std::string text =
      fmt::format("{}: {} runs{}: {}{}\n", one_line(folder), state.runs.size(),
                  trials > 0 ? fmt::format(", {} of them tuning trials", trials) : "",
                  describe_counts(count_runs(state)),
                  state.started ? fmt::format("; {} started here", *state.started) : "");
  for (const RunState listed :
       {RunState::failed, RunState::diverged, RunState::running, RunState::cut}) {
    text += list_runs(state, listed, most_listed);
  }
  for (const Manifest::Choice& choice : state.choices) {
    std::vector<std::string> values;
    for (const auto& [name, value] : choice.values) {
      values.push_back(fmt::format("{}={}", name, value));
    }
    const std::string score =
        std::isinf(choice.score) ? "target missed" : fmt::format("score {:.4g}", choice.score);
    text +=
        labelled("tuned", fmt::format("{}: {} ({})", choice.label, fmt::join(values, ", "), score));
  }
  for (const auto& warning : state.warnings) text += labelled("warning", warning);
  if (state.strays > 0) {
    text += labelled("note",
                     fmt::format("{} run files of earlier settings, data or code are kept, unused",
                                 state.strays));
  }
  return text;
}

std::string describe_totals(const SweepEstimate& estimate) {
  std::size_t to_do = 0;
  std::size_t unbounded = 0;
  double seconds = 0;
  double bytes = 0;
  double memory = 0;
  for (const SweepEstimate::Run& run : estimate.runs) {
    to_do += run.state > RunState::failed ? 1 : 0;
    memory = std::max(memory, run.memory_bytes);
    if (std::isfinite(run.core_seconds)) {
      seconds += run.core_seconds;
      bytes += run.disk_bytes;
    } else {
      ++unbounded;
    }
  }
  std::string text = fmt::format("{} runs, {} to do", estimate.runs.size(), to_do);
  if (to_do > unbounded) {
    text += fmt::format(": about {} on {} threads, {} of disk, up to {} of memory each",
                        duration(std::ceil(seconds / estimate.threads)), estimate.threads,
                        size_text(bytes), size_text(memory));
  }
  if (unbounded > 0) text += fmt::format("; no estimate for {} that only a target ends", unbounded);
  return text + '\n';
}

std::string estimate_as_csv(const SweepEstimate& estimate) {
  std::string text = "identity,state,core_seconds,disk_bytes,memory_bytes\n";
  for (const SweepEstimate::Run& run : estimate.runs) {
    text += fmt::format("{},{},{:.3f},{:.0f},{:.0f}\n", run.identity, name_of(run.state),
                        run.core_seconds, run.disk_bytes, run.memory_bytes);
  }
  return text;
}

std::string describe_estimate(const SweepEstimate& estimate) {
  std::string text = fmt::format("{:<9}{:>10}{:>10}  run\n", "state", "core time", "disk");
  for (const SweepEstimate::Run& run : estimate.runs) {
    const bool known = run.state > RunState::failed && std::isfinite(run.core_seconds);
    text += fmt::format("{:<9}{:>10}{:>10}  {}{}\n", name_of(run.state),
                        known ? duration(std::ceil(run.core_seconds)) : "",
                        known ? size_text(run.disk_bytes) : "", one_line(run.label),
                        run.trial ? " (trial)" : "");
  }
  return text + describe_totals(estimate);
}

}  // namespace parasol
