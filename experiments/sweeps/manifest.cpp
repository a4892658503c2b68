#include "experiments/sweeps/manifest.hpp"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <thread>

#include <nlohmann/json.hpp>

#include "actors/protocol/training.hpp"
#include "data/files/atomic_file.hpp"
#include "data/files/shared_file.hpp"
#include "experiments/config/toml_settings.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

using nlohmann::json;

constexpr int format = 1;

std::filesystem::path path_in(const SweepFolder& folder) { return folder.root() / "sweep.json"; }

json describe(const Manifest::Run& run) {
  json entry{{"trial", run.trial}, {"settings", json::object()}};
  if (run.forfeit) entry["forfeit"] = true;
  if (run.pruned) entry["pruned"] = true;
  if (!run.slot.identity.empty()) {
    entry["file"] = run.slot.file.string();
    entry["identity"] = run.slot.identity;
  }
  for (const auto& [name, value] : run.settings.values()) {
    if (is_operational(name) && name != "name") continue;
    const auto* text = std::get_if<std::string>(&value);
    entry["settings"][name] =
        text ? json(as_utf8(*text)) : std::visit([](auto& held) { return json(held); }, value);
  }
  return entry;
}

std::string describe(const Manifest& manifest) {
  json all{{"parasol_sweep_format", format}, {"run_format", manifest.run_format},
           {"axes", manifest.axes},          {"warnings", manifest.warnings},
           {"runs", json::array()},          {"choices", json::array()}};
  for (const Manifest::Run& run : manifest.runs) all["runs"].push_back(describe(run));
  for (const Manifest::Choice& choice : manifest.choices) {
    all["choices"].push_back(
        {{"label", choice.label}, {"values", choice.values}, {"score", choice.score}});
  }
  if (const auto& tuning = manifest.tuning) {
    all["tuning"] = {{"axes", tuning->axes},
                     {"criterion", criterion_names()[static_cast<std::size_t>(tuning->criterion)]},
                     {"metric", tuning->metric},
                     {"target", tuning->target ? json(*tuning->target) : json()},
                     {"seeds", tuning->seeds},
                     {"prune", pruning_names()[static_cast<std::size_t>(tuning->prune)]}};
  }
  return all.dump(1, '\t', false, json::error_handler_t::replace) + '\n';
}

Value value_of(const json& stored) {
  if (stored.is_string()) return stored.get<std::string>();
  if (stored.is_array()) return stored.get<std::vector<double>>();
  if (stored.is_boolean()) return stored.get<bool>();
  if (stored.is_number_integer()) return stored.get<std::int64_t>();
  return stored.get<double>();
}

Tuning tuning_of(const json& stored) {
  const auto names = criterion_names();
  const auto criterion = std::ranges::find(names, stored.at("criterion").get<std::string>());
  Tuning tuning{.axes = stored.at("axes").get<std::vector<std::string>>(),
                .metric = stored.at("metric").get<std::string>(),
                .seeds = stored.at("seeds").get<std::vector<std::int64_t>>()};
  if (criterion != names.end())
    tuning.criterion = static_cast<Criterion>(criterion - names.begin());
  if (!stored.at("target").is_null()) tuning.target = stored.at("target").get<double>();
  return tuning;
}

Manifest interpret(const json& all) {
  Manifest manifest;
  manifest.run_format = all.value("run_format", 1);
  all.at("axes").get_to(manifest.axes);
  all.at("warnings").get_to(manifest.warnings);
  for (const json& run : all.at("runs")) {
    manifest.runs.push_back(
        {.slot = {.identity = run.value("identity", ""), .file = run.value("file", "")},
         .trial = run.at("trial"),
         .forfeit = run.value("forfeit", false),
         .pruned = run.value("pruned", false)});
    for (const auto& [name, value] : run.at("settings").items()) {
      manifest.runs.back().settings.set(name, value_of(value));
    }
  }
  if (all.contains("tuning")) manifest.tuning = tuning_of(all.at("tuning"));
  for (const json& choice : all.at("choices")) {
    const json& score = choice.at("score");
    manifest.choices.push_back({.label = choice.at("label"),
                                .values = choice.at("values"),
                                .score = score.is_null() ? never : score.get<double>()});
  }
  return manifest;
}

}  // namespace

std::optional<Manifest> read_manifest(const SweepFolder& folder) {
  const auto path = path_in(folder);
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored))
    return std::nullopt;
  const auto text = read_shared_file(path);
  if (!text) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  try {
    const json all = json::parse(*text);
    if (const int found = all.at("parasol_sweep_format"); found > format) {
      throw InputError("{} has format {}, and this Parasol reads up to {}: use a newer one",
                       path.string(), found, format);
    }
    return interpret(all);
  } catch (const json::exception&) {
    throw InputError(
        "{} is damaged, or not Parasol's: move it away and repeat the sweep, which keeps its runs",
        path.string());
  }
}

void write_manifest(const SweepFolder& folder, const Manifest& manifest, bool keep_earlier) {
  const std::string text = describe(manifest);
  const std::string stored = read_shared_file(path_in(folder)).value_or("");
  if (stored == text) return;
  auto claim = folder.claim_manifest();
  for (; !claim; claim = folder.claim_manifest()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  // Only that file says what the runs of an older format meant.
  if (const json old = json::parse(stored, nullptr, /*allow_exceptions=*/false); old.is_object())
    keep_earlier = keep_earlier || old.value("run_format", 1) < manifest.run_format;
  if (keep_earlier && !stored.empty())
    link_atomically(path_in(folder), next_kept_path(path_in(folder)));
  write_atomically(path_in(folder), text);
}

}  // namespace parasol
