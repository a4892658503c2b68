#include "experiments/sweeps/outdated.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "data/runfile/run_reader.hpp"
#include "experiments/config/toml_document.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/identity.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// Each costs a file and a build, and a few tell the story.
constexpr std::size_t most_compared = 100;

RawConfig values_in(const std::string& deciding) {
  RawConfig values;
  const TomlDocument document(deciding, "a run's identity");
  for (const auto& [key, node] : document.root()) {
    const std::string name(key.str());
    if (!node.is_table()) {
      values[name] = text_of(node, name);
      continue;
    }
    for (const auto& [inner, value] : *node.as_table()) {
      values[fmt::format("{}.{}", name, inner.str())] = text_of(value, name);
    }
  }
  return values;
}

/// The settings and hashes in which a run file differs from the experiment.
std::set<std::string> differences(const fs::path& file, const Experiment& experiment) {
  RawConfig before;
  try {
    before = values_in(RunReader(file).text("deciding"));
  } catch (const InputError&) {
    return {"the version of Parasol"};
  }
  const RawConfig now = values_in(to_toml(deciding_settings(experiment)));
  std::vector<std::pair<std::string, std::string>> unshared;
  std::ranges::set_symmetric_difference(before, now, std::back_inserter(unshared));
  std::set<std::string> names;
  for (const auto& [name, text] : unshared) names.insert(name);
  return names;
}

}  // namespace

std::optional<std::string> explain_outdated(const SweepFolder& folder, const Manifest& earlier,
                                            const std::vector<fs::path>& unused,
                                            const std::vector<const PlannedRun*>& pending,
                                            Planner& planner) {
  std::set<std::string> planned;
  std::set<fs::path> own;
  for (const Manifest::Run& run : earlier.runs) {
    planned.insert(run.slot.identity);
    own.insert(run.slot.file);
  }
  // Several sweeps may share their runs' folder, so this one's own files come first.
  const auto rank = [&](const fs::path& file) {
    std::error_code gone;
    return std::pair(own.contains(file), fs::last_write_time(folder.root() / file, gone));
  };
  std::map<std::string, fs::path> namesakes;
  for (const fs::path& file : unused) {
    fs::path& known = namesakes.try_emplace(SweepFolder::name_in(file), file).first->second;
    if (rank(file) > rank(known)) known = file;
  }
  std::size_t count = 0;
  std::set<std::string> names;
  for (const PlannedRun* run : pending) {
    if (planned.contains(run->identity)) continue;
    const auto namesake = namesakes.find(SweepFolder::name_for(run->label, run->trial));
    if (namesake == namesakes.end() || ++count > most_compared) continue;
    names.merge(differences(folder.root() / namesake->second, planner.build(run->given)));
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} runs are done again, since their earlier files, which stay, differ in {}",
                     count, fmt::join(names, ", "));
}

}  // namespace parasol
