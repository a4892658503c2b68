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

std::optional<std::string> explain_outdated(const SweepFolder& folder,
                                            const std::vector<fs::path>& unused,
                                            const std::vector<const PlannedRun*>& pending,
                                            Planner& planner) {
  std::map<std::string, fs::path> newest;
  for (const fs::path& file : unused) {
    const fs::path path = folder.root() / file;
    fs::path& known = newest.try_emplace(SweepFolder::name_in(file), path).first->second;
    if (std::error_code gone; fs::last_write_time(path, gone) > fs::last_write_time(known, gone))
      known = path;
  }
  std::size_t count = 0;
  std::set<std::string> names;
  for (const PlannedRun* run : pending) {
    const auto namesake = newest.find(SweepFolder::name_for(run->label, run->trial));
    if (namesake == newest.end() || ++count > most_compared) continue;
    names.merge(differences(namesake->second, planner.build(run->given)));
  }
  if (count == 0) return std::nullopt;
  return fmt::format("{} runs are done again, since their earlier files, which stay, differ in {}",
                     count, fmt::join(names, ", "));
}

}  // namespace parasol
