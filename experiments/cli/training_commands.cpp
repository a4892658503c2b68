// run, resume and replay.

#include <cstdio>

#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/display.hpp"
#include "experiments/cli/log_process.hpp"
#include "experiments/cli/node_commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/cli/signals.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/runs/hosting.hpp"
#include "experiments/runs/runs.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::string_view output_help = R"(
Run file:
  --out FILE    the HDF5 file to write
  --force       replace it if it exists; the old one stays until the run has finished
)";

int execute(PreparedRun run) {
  const std::string path = run.launch.out.string();
  LogProcess log(run.experiment.settings.text_or("log", "none"), path);
  catch_stop_signals();
  const bool has_nodes = run.hosting != nullptr;
  for (const auto& warning : run.experiment.warnings) complain("warning: " + warning);

  const Training& training = run.experiment.training;
  const auto& checkpoint = run.launch.checkpoint;
  ProgressLine line(checkpoint ? share_done(training, checkpoint->server.progress).value_or(0) : 0,
                    run.experiment.settings.flag("quiet"));
  Observer observer{.pending_signal = pending_signal};
  observer.on_notice = [&](const std::string& notice) {
    line.clear();
    complain(notice);
  };
  observer.on_progress = [&](const Report& report) {
    const auto share = share_done(training, report.progress);
    log.begin();
    line.update(share, describe_progress(report.progress, !share));
  };
  const Outcome outcome = run.execute(observer);
  if (!outcome.has_file) return exit_code(outcome.stop);
  log.begin();
  const bool complete = outcome.stop.status == Status::finished;
  const auto share = share_done(training, outcome.progress);
  line.finish(complete, share, describe_progress(outcome.progress, !complete && !share));

  for (const auto& warning : outcome.warnings) complain("warning: " + warning);
  if (outcome.stop.status != Status::failed) {
    std::fputs(summary(run.experiment, outcome, path).c_str(), stdout);
    std::fflush(stdout);
  }
  StopReason stop = outcome.stop;
  if (stop.status == Status::failed && has_nodes) {
    stop.reason += outcome.resumable
                       ? "; 'parasol resume' continues from the checkpoint"
                       : "; there is no checkpoint yet, so 'parasol resume' starts over";
  }
  return exit_code(stop);
}

using Prepared = std::variant<PreparedRun, AlreadyEnded>;

int conclude(Prepared prepared, const std::string& path) {
  if (auto* run = std::get_if<PreparedRun>(&prepared)) return execute(std::move(*run));
  const StopReason& stop = std::get<AlreadyEnded>(prepared).stop;
  fmt::print("{} has already {}: nothing to do\n", path, name_of(stop.status));
  return exit_code(stop);
}

/// Under a launcher, rank 0 prepares the run, and the others join it.
int start(RawConfig given, const std::string& path,
          const std::function<Prepared(const RawConfig&)>& prepare) {
  const auto launched = Launched::detect();
  if (!launched) return conclude(prepare(given), path);
  launched->add_settings(given);
  Rendezvous rendezvous(path, given.at("token"));
  if (launched->rank > 0) return join_as_rank(*launched, given, rendezvous);
  Prepared prepared;
  try {
    prepared = prepare(given);
  } catch (const InputError& error) {
    rendezvous.announce_refusal(error.what());
    throw;
  }
  if (auto* run = std::get_if<PreparedRun>(&prepared)) {
    run->hosting->expect_no_others();
    rendezvous.announce(run->hosting->address());
  } else {
    rendezvous.announce_end();
  }
  return conclude(std::move(prepared), path);
}

RunOutput output_of(const Arguments& arguments) {
  if (!arguments.out) throw InputError("no run file is named: add --out RUN.h5");
  return {.path = *arguments.out, .force = arguments.force};
}

const std::string& run_file_of(const Arguments& arguments, std::string_view command) {
  if (arguments.positional.size() != 1) {
    throw InputError("{0} takes one run file, not {1}: write parasol {0} RUN.h5", command,
                     arguments.positional.size());
  }
  return arguments.positional.front();
}

std::string describe_changes(const std::vector<std::string>& names) {
  SettingGroup group{.title = "Settings that may differ from the run's own", .settings = {}};
  for (const auto& name : names) {
    group.settings.push_back(declaration(name));
    group.settings.back().fallback.reset();
  }
  return describe_settings({group});
}

}  // namespace

int run_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol run [CONFIG.toml] [settings] --out RUN.h5\n\n"
        "Each setting is a flag and a TOML key of the same name; flags win.\n"
        "--rule.gamma is gamma in the table [rule], and --rule is short for --rule.name.\n{}{}",
        output_help, describe_settings(all_setting_groups()));
    return exit_finished;
  }
  if (arguments.positional.size() > 1) {
    throw InputError("unexpected '{}': give one config file, and settings as --NAME VALUE",
                     arguments.positional[1]);
  }
  RawConfig given = with_config_file(arguments);
  // A wrong setting is the more useful thing to hear of first.
  if (!arguments.out) resolve(given);
  const RunOutput output = output_of(arguments);
  for (const auto& file : arguments.positional) check_not_replaced(file, "the config", output.path);
  return start(std::move(given), output.path,
               [&](const RawConfig& all) { return prepare_run(all, output); });
}

int resume_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol resume RUN.h5 [settings]\n\n"
        "Continues a stopped run from its checkpoint, or keeps its file and starts it over.\n"
        "A budget may be raised, also for a run that finished with --keep-checkpoint.\n"
        "Given the folder of a sweep that an earlier version began, it finishes that sweep.\n{}",
        describe_changes(resume_settings()));
    return exit_finished;
  }
  if (arguments.out || arguments.force) {
    throw InputError("resume continues the run's own file: remove --out and --force");
  }
  const std::string& path = run_file_of(arguments, "resume");
  if (std::error_code ignored;
      std::filesystem::exists(std::filesystem::path(path) / "sweep.json", ignored)) {
    return resume_sweep_command(path, words);
  }
  return start(arguments.given, path,
               [&](const RawConfig& changes) { return prepare_resume(path, changes); });
}

int replay_command(const Words& words) {
  const Arguments arguments = parse_arguments(words);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol replay RUN.h5 [settings] --out AGAIN.h5\n\n"
        "Redoes a run of either clock in its logged order, and compares every version of the\n"
        "centre with the logged hash. Exits 1 at the first that differs.\n{}{}",
        output_help, describe_changes(replay_settings()));
    return exit_finished;
  }
  const std::string& path = run_file_of(arguments, "replay");
  return execute(prepare_replay(path, arguments.given, output_of(arguments)));
}

}  // namespace parasol
