#include "experiments/runs/init_split.hpp"

#include <array>
#include <set>

#include <fmt/format.h>

#include "data/datasets/shared_rows.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/models/task/task_building.hpp"
#include "experiments/runs/data_source.hpp"
#include "experiments/runs/earlier_preparation.hpp"
#include "experiments/runs/trained_model.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr const char* unchecked = "init-unchecked";
constexpr std::array split_settings{"data.test", "data.validation", "data.sequence-length"};

/// Those of its data and its start.
Settings settings_of(const RunReader& run) {
  RawConfig given = stored_config(run);
  std::erase_if(given, [](const auto& entry) {
    return !entry.first.starts_with("data.") && entry.first != "init" && entry.first != unchecked;
  });
  Resolver resolver(std::move(given));
  resolve_model(resolver);
  return resolver.finish();
}

Dataset divided_data(Settings settings, Inputs& inputs) {
  settings.erase("init");
  Dataset data = *read_data(settings, inputs);
  hold_out_sets(data, settings);
  return data;
}

/// The data of `now`, which may have moved since, divided as they were then.
Dataset divided_as(const Settings& then, Settings now, Inputs& inputs) {
  for (const char* name : split_settings) {
    now.erase(name);
    if (then.has(name)) now.set(name, then.values().at(name));
  }
  return divided_data(std::move(now), inputs);
}

InputError cannot_check(const std::string& run, const std::string& cause) {
  return InputError(
      "{} may have trained on what this run holds out, since {}: put the original back, or add "
      "--{} if they share no example",
      run, cause, unchecked);
}

Dataset own_data(const RunReader& run, const Settings& then, Inputs& inputs) {
  const std::string& name = then.text("data.name");
  Dataset data;
  try {
    data = divided_data(then, inputs);
  } catch (const InputError&) {
    throw cannot_check(run.path().string(), fmt::format("its data {} cannot be read", name));
  }
  if (data.hash != run.text("data_hash")) {
    throw cannot_check(run.path().string(), fmt::format("its data {} have changed", name));
  }
  return data;
}

std::string start_of(const RunReader& run, const Settings& then) {
  const std::string& path = then.text("init");
  if (std::error_code ignored; !std::filesystem::exists(path, ignored) ||
                               read_final_state(RunReader(path)).hash != run.text("init_hash")) {
    throw cannot_check(run.path().string(),
                       fmt::format("its own init {} is gone or has changed", path));
  }
  return path;
}

std::string how_to_divide(const Settings& now, const Settings& then) {
  const double validation = then.real_or("data.validation", 0);
  if (validation == 0 && now.real_or("data.validation", 0) > 0) {
    return fmt::format("it held out no validation set, so train it again with --data.validation {}",
                       now.real("data.validation"));
  }
  std::string shares;
  for (const char* name : split_settings) {
    if (then.has(name)) shares += fmt::format(" --{} {}", name, to_text(then.values().at(name)));
  }
  return "divide the data as it did, with" + shares;
}

void check_fit(const Dataset& data, const Settings& now, const Dataset& earlier,
               const Settings& then, const RunReader& reader) {
  const std::string run = reader.path().string();
  const std::string summary = data_summary_of(reader);
  check_same_preparation(preparation_of(data, now, summary), preparation_of(earlier, then, summary),
                         run);
  if (const char* name = "data.standardize"; is_on(now, name) != is_on(then, name)) {
    throw InputError("{} was trained {} {}, and its weights need the same: remove it", run,
                     is_on(then, name) ? "with" : "without", name);
  }
}

/// Whether all that is held out now was held out then.
bool compare(const Dataset& data, const Settings& now, const RunReader& run, const Settings& then,
             Inputs& inputs) {
  const bool same = data.hash == run.text("data_hash");
  const Dataset earlier = same ? divided_as(then, now, inputs) : own_data(run, then, inputs);
  if (earlier.is_text() && !data.is_text()) return false;
  if (run.path() == now.text("init")) check_fit(data, now, earlier, then, run);
  bool all_known = true;
  for (const Split* split : {&data.test, &data.validation}) {
    if (split->empty()) continue;
    const SharedRows shared =
        same && data.is_text() ? shared_sequences(*split, earlier) : shared_rows(*split, earlier);
    all_known = all_known && shared.unknown == 0;
    if (shared.trained == 0) continue;
    throw InputError(
        "init would not be measured fairly, since {} trained on {} of the {} {} examples: {}",
        run.path().string(), shared.trained, split->size(),
        split == &data.test ? "test" : "validation",
        same ? how_to_divide(now, then)
             : fmt::format("hold out examples that {} lacks, or add --{} if they are equal by "
                           "chance",
                           then.text("data.name"), unchecked));
  }
  return all_known;
}

bool check_ancestors(const Settings& now, Inputs& inputs) {
  const Dataset data = divided_data(now, inputs);
  // A run that moved no weight has the hash of its own start, so the files may form a circle.
  std::set<std::string> seen;
  for (std::string path = now.text("init"); seen.insert(path).second;) {
    const RunReader run(path);
    const Settings then = settings_of(run);
    const bool held_out_then = compare(data, now, run, then, inputs);
    // What that run held out was checked when it started.
    if (!then.has("init") || (held_out_then && !then.has(unchecked))) break;
    path = start_of(run, then);
  }
  return true;
}

}  // namespace

bool init_had(const Settings& settings, const char* name) {
  return is_on(settings_of(RunReader(settings.text("init"))), name);
}

void inherit_split(Settings& settings, const Dataset& data) {
  const bool lacks_test = data.test.empty() && !settings.has("data.test");
  const bool lacks_validation = !settings.has("data.validation");
  if (!settings.has("init") || (!lacks_test && !lacks_validation)) return;
  // Once both are stored, predicting needs no init.
  if (lacks_validation) settings.set("data.validation", 0.0);
  const RunReader run(settings.text("init"));
  if (run.text("data_hash") != data.hash) return;
  const Settings then = settings_of(run);
  if (lacks_test) settings.set("data.test", then.real("data.test"));
  if (lacks_validation) settings.set("data.validation", then.real_or("data.validation", 0));
}

void check_init_split(const Settings& settings, Inputs& inputs) {
  if (const std::string model = settings.text_or("model.name", ""); model.starts_with('/')) {
    Settings own = settings;
    inputs.once<bool>(fmt::format("model {:?} {}", model, to_toml(settings.table("data"))), [&] {
      const auto data = read_data(own, inputs);
      check_exported_model(own, *data);
      return true;
    });
  }
  if (!settings.has("init") || settings.has(unchecked)) return;
  inputs.once<bool>(
      fmt::format("init {:?} {}", settings.text("init"), to_toml(settings.table("data"))),
      [&] { return check_ancestors(settings, inputs); });
}

}  // namespace parasol
