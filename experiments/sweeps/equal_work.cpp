#include "experiments/sweeps/equal_work.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace parasol {
namespace {

/// The short batch at the end of a pass makes a small difference.
constexpr double tolerance = 1.02;

/// What runs must share before anybody would expect equal work of them.
RawConfig budget_of(const Settings& settings) {
  std::vector<std::string> names(budget_settings.begin(), budget_settings.end());
  std::erase(names, "target");
  if (settings.has("steps")) names.emplace_back("workers");
  if (settings.has("epochs")) names.insert(names.end(), {"task", "data.name", "data.validation"});
  RawConfig budget;
  for (const auto& [name, value] : settings.values()) {
    if (std::ranges::count(names, name) > 0) budget[name] = to_text(value);
  }
  return budget;
}

double samples_of(const PlannedRun* run) {
  return run->samples * run->settings.real_or("rows-per-step", 1);
}

}  // namespace

std::optional<std::string> unequal_samples(const std::vector<const PlannedRun*>& runs) {
  std::map<RawConfig, std::vector<const PlannedRun*>> by_budget;
  for (const PlannedRun* run : runs) {
    if (run->settings.has("max-commits")) by_budget[budget_of(run->settings)].push_back(run);
  }
  for (const auto& [budget, alike] : by_budget) {
    const auto [least, most] = std::ranges::minmax(alike, {}, samples_of);
    if (samples_of(most) > tolerance * samples_of(least)) {
      return fmt::format("max-commits gives '{}' {:.0f} samples and '{}' {:.0f}", most->label,
                         samples_of(most), least->label, samples_of(least));
    }
    const auto varying = std::ranges::find_if(alike, &PlannedRun::ends_windows_early);
    if (varying != alike.end() && alike.size() > 1) {
      return fmt::format("'{}' may end its windows early, so max-commits does not fix its samples",
                         (*varying)->label);
    }
  }
  return std::nullopt;
}

}  // namespace parasol
