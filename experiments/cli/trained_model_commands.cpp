// export and predict.

#include <filesystem>

#include "data/files/atomic_file.hpp"
#include "data/files/checkpoint_file.hpp"
#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/cli/progress_line.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/models/task/exporting.hpp"
#include "experiments/models/task/task.hpp"
#include "experiments/runs/prediction.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view shared_help = R"(
  --force            replace the output if it exists
  --trained-on PATH  the run's training data, if they have moved and are needed
  --model FILE       the run's model, if it has moved
)";

Setting trained_on() { return Setting::text("trained-on", ""); }

fs::path output_of(const Arguments& arguments, std::string_view usage) {
  if (arguments.positional.size() != 1 || !arguments.out) {
    throw InputError("give one run file and --out: write parasol {}", usage);
  }
  const fs::path path = *arguments.out;
  std::error_code ignored;
  if (!path.has_filename() || path.extension() == ".h5" ||
      (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))) {
    throw InputError("--out {} is no plain file, or named like a run: choose another",
                     path.string());
  }
  if (fs::exists(path, ignored) && !arguments.force) {
    throw InputError("{} exists: choose another name, or add --force to replace it", path.string());
  }
  if (path.has_parent_path() && !fs::is_directory(path.parent_path(), ignored)) {
    throw InputError("cannot write {}: create the folder {} first", path.string(),
                     path.parent_path().string());
  }
  return path;
}

void refuse_to_replace(const fs::path& input, const fs::path& out) {
  if (std::error_code ignored; fs::equivalent(input, out, ignored)) {
    throw InputError("--out would replace {}, which is read: choose another name", input.string());
  }
}

TrainedModel load(const Arguments& arguments, RawConfig moved, const fs::path& out) {
  for (const auto& [name, text] : moved) {
    if (name == "model.name") continue;
    throw InputError("{} is fixed by the run: remove it (for moved data, give --trained-on)", name);
  }
  if (arguments.options.has("trained-on"))
    moved["data.name"] = arguments.options.text("trained-on");
  TrainedModel trained = load_trained_model(arguments.positional.front(), moved);
  refuse_to_replace(arguments.positional.front(), out);
  refuse_to_replace(checkpoint_path(arguments.positional.front()), out);
  if (!trained.task->spec) refuse_to_replace(trained.task->name, out);
  for (const fs::path& file : trained.task->data.files) refuse_to_replace(file, out);
  return trained;
}

/// Takes the settings that say how the new file is written, which need not be as the run's was.
Settings spelling_of_data(RawConfig& given) {
  RawConfig own;
  for (const char* name : {"data.encoding", "data.decimal", "data.token-type", "data.sheet"}) {
    own.insert(given.extract(name));
  }
  Resolver resolver(own);
  resolve_model(resolver);
  Settings settings;
  for (const auto& [name, text] : own) settings.set(name, resolver.settings().values().at(name));
  return settings;
}

void respell(TrainedModel& trained, const Settings& spelling) {
  trained.settings.erase("data.sheet");
  const Dataset::Kind kind = trained.task->data.kind;
  for (const auto& [name, value] : spelling.values()) {
    const bool applies = kind == Dataset::Kind::table ? name != "data.token-type"
                         : kind == Dataset::Kind::bytes
                             ? name == "data.encoding"
                             : kind == Dataset::Kind::tokens && name == "data.token-type";
    if (!applies) throw InputError("{} has no effect on this model's data: remove it", name);
    trained.settings.set(name, value);
  }
}

}  // namespace

int export_command(const Words& words) {
  constexpr std::string_view usage = "export RUN.h5 --out MODEL.pt";
  const Arguments arguments = parse_arguments(words, {trained_on()});
  if (arguments.help) {
    fmt::print("Usage: parasol {}\n\nWrites the final model as TorchScript, in eval mode.\n{}",
               usage, shared_help);
    return exit_finished;
  }
  const fs::path out = output_of(arguments, usage);
  const TrainedModel trained = load(arguments, arguments.given, out);
  const std::string bytes = export_model(*trained.task, trained.state);
  write_atomically(out, bytes);
  fmt::print("{}\n", one_line(out.string()));
  return exit_finished;
}

int predict_command(const Words& words) {
  constexpr std::string_view usage = "predict RUN.h5 --data PATH --out FILE";
  const Arguments arguments = parse_arguments(
      words, {trained_on(), Setting::text("split", "").one_of({"train", "val", "test"})});
  if (arguments.help) {
    fmt::print(
        "Usage: parasol {}\n\n"
        "Writes the final model's outputs for each example, as .npy, .npz or .csv.\n\n"
        "  --split NAME       train, val or test, of data that have splits; by default test\n"
        "  --data.encoding, --data.decimal, --data.sheet, --data.token-type\n"
        "                     of PATH, where it differs from the training data{}",
        usage, shared_help);
    return exit_finished;
  }
  const fs::path out = output_of(arguments, usage);
  check_prediction_format(out);
  RawConfig given = arguments.given;
  const auto data = given.extract("data.name");
  if (!data) throw InputError("no data are named: write parasol {}", usage);
  refuse_to_replace(data.mapped(), out);
  if (std::error_code ignored;
      fs::exists(out, ignored) &&
      fs::equivalent(data.mapped(), fs::absolute(out).parent_path(), ignored)) {
    throw InputError("--out would replace {}, which lies among the data: choose another folder",
                     out.string());
  }
  const Settings& options = arguments.options;
  const Settings spelling = spelling_of_data(given);
  TrainedModel trained = load(arguments, given, out);
  respell(trained, spelling);
  std::vector<std::string> warnings;
  const auto outputs =
      predict(trained, data.mapped(),
              options.has("split") ? std::optional(options.text("split")) : std::nullopt, warnings);
  for (const std::string& warning : warnings)
    fmt::print(stderr, "parasol: warning: {}\n", one_line(warning));
  write_predictions(out, outputs, *trained.task, data.mapped());
  for (const auto& [name, tensor] : outputs) {
    fmt::print("{}\n",
               one_line(fmt::format("{}: {} {}", out.string(), name, shape_text(tensor.sizes()))));
  }
  return exit_finished;
}

}  // namespace parasol
