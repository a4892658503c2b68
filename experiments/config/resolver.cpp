#include "experiments/config/resolver.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {

Resolver::Resolver(RawConfig given) : given_(std::move(given)) {
  const auto& names = known_names();
  for (const auto& [name, text] : given_) {
    if (std::ranges::count(names, name) == 0) {
      throw InputError("unknown setting '{}': did you mean '{}'?", name,
                       nearest_spelling(name, names));
    }
  }
}

std::optional<Value> Resolver::peek(std::string_view name) const {
  const auto given = given_.find(name);
  if (given == given_.end()) return std::nullopt;
  return declaration(name).parse(given->second);
}

void Resolver::take_setting(const Setting& setting) {
  if (const auto given = given_.extract(setting.name)) {
    settings_.set(setting.name, setting.parse(given.mapped()));
  } else if (setting.fallback) {
    settings_.set(setting.name, *setting.fallback);
  }
}

void Resolver::take_all(std::initializer_list<std::string_view> names) {
  for (const auto name : names) take(name);
}

void Resolver::take_or(std::string_view name, Value fallback) {
  take_setting(declaration(name).by_default(std::move(fallback)));
}

void Resolver::take_component(const std::string& table, const std::vector<Setting>& settings) {
  const auto declared = within(table, settings);
  std::vector<std::string> names;
  std::vector<std::string> replaced;
  for (const Setting& setting : declared) {
    names.push_back(setting.name);
    if (setting.replaced.empty() || !is_given(setting.name)) continue;
    if (is_given(setting.replaced)) {
      throw InputError("{} stands in for {}: give only one of them", setting.name,
                       setting.replaced);
    }
    replaced.push_back(setting.replaced);
  }
  for (const Setting& setting : declared) take_setting(setting);
  for (const auto& name : replaced) settings_.erase(name);

  const auto stray = given_.lower_bound(table + '.');
  if (stray == given_.end() || !stray->first.starts_with(table + '.')) return;
  throw InputError(
      "{} {} does not take {}: remove it ({})", table, settings_.text(table + ".name"),
      stray->first,
      names.empty() ? "it has no settings" : fmt::format("it takes {}", fmt::join(names, ", ")));
}

void Resolver::refuse(std::initializer_list<std::string_view> names, std::string_view when) const {
  for (auto name : names) {
    if (!is_given(name)) continue;
    if (name.ends_with(".name")) name = name.substr(0, name.find('.'));
    throw InputError("{} has no effect {}: remove it", name, when);
  }
}

Settings Resolver::finish() {
  if (!given_.empty()) refuse({given_.begin()->first}, "with the other settings");
  return std::move(settings_);
}

}  // namespace parasol
