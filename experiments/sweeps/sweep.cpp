#include "experiments/sweeps/sweep.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>

#include "experiments/plugins/loader.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

bool names_setting(const Axis& axis, const std::string& name) {
  return std::ranges::count(axis.names, name) > 0;
}

void check_range(const std::string& name, const Range& range) {
  const Setting::Kind kind = any_declaration(name).kind;
  if (kind != Setting::Kind::real && kind != Setting::Kind::integer) {
    throw InputError("{} is not a number, so it has no range: list its values", name);
  }
  if (!std::isfinite(range.to - range.from) || range.from == range.to) {
    throw InputError("the range of {} needs two different, finite ends", name);
  }
  if (range.log && (range.from <= 0 || range.to <= 0)) {
    throw InputError("the log range of {} needs ends above 0", name);
  }
}

/// The axis, cut down or extended to these values.
Axis narrowed(const Axis& axis, const std::string& name, const std::vector<std::string>& values) {
  Axis result{.names = axis.names};
  for (const std::string& value : values) {
    const std::size_t before = result.choices.size();
    std::ranges::copy_if(axis.choices, std::back_inserter(result.choices),
                         [&](const RawConfig& choice) { return choice.at(name) == value; });
    if (result.choices.size() > before) continue;
    if (axis.names.size() > 1) {
      throw InputError("{} are paired, and no pair has {} {}: add it to the sweep itself",
                       fmt::join(axis.names, " and "), name, value);
    }
    result.choices.push_back({{name, value}});
  }
  return result;
}

void forget(Space& space, const std::string& name) {
  space.fixed.erase(name);
  for (Axis& axis : space.axes) {
    std::erase(axis.names, name);
    for (RawConfig& choice : axis.choices) choice.erase(name);
  }
  std::erase_if(space.axes, [](const Axis& axis) { return axis.names.empty(); });
}

}  // namespace

void check_sweep_size(std::size_t runs) {
  if (std::cmp_greater(runs, most_runs)) {
    throw InputError("the sweep has over {} runs: split it, or search at random", most_runs);
  }
}

std::string checked_name(const std::string& name) {
  if (std::ranges::count(known_names(), name) == 0) {
    throw InputError("unknown setting '{}': did you mean '{}'?", name,
                     nearest_spelling(name, known_names()));
  }
  return full_name(name);
}

std::string canonical(const std::string& name, std::string_view text) {
  if (name == "plugin") return load_plugins(text);
  for (const PartSetting& kind : part_settings) {
    if (name == kind.name && names_python_object(text)) return part_name(kind, std::string(text));
  }
  const Setting& setting = any_declaration(name);
  if (name == "rule.name") return unaliased(to_text(setting.parse(text)));
  if (setting.kind == Setting::Kind::text && setting.choices.empty()) {
    return name == "problem" || name == "model.name" ? lowercase(trimmed(text)) : std::string(text);
  }
  // Two rules may give one name different ranges, so ranges wait until the rule is known.
  if (setting.kind == Setting::Kind::real || setting.kind == Setting::Kind::integer) {
    if (const auto whole = parse_integer(text)) return to_text(*whole);
    if (const auto number = parse_real(text)) return to_text(*number);
  }
  return to_text(setting.parse(text));
}

std::vector<std::string> criterion_names() { return {"final", "time-to-target", "area"}; }

std::vector<std::string> pruning_names() { return {"exact", "halving", "none"}; }

std::string Range::at(double share, const std::string& name) const {
  const double value =
      log ? std::exp(std::lerp(std::log(from), std::log(to), share)) : std::lerp(from, to, share);
  if (any_declaration(name).kind == Setting::Kind::integer) return fmt::format("{:.0f}", value);
  if (share == 0 || share == 1) return canonical(name, to_text(share == 0 ? from : to));
  // Three digits of the part that varies, so that 0.9990 to 0.9999 keeps its steps.
  const double narrowness = std::max(std::abs(from), std::abs(to)) / std::abs(to - from);
  const int digits = 3 + std::clamp(static_cast<int>(std::log10(narrowness)), 0, 13);
  return canonical(name, fmt::format("{:.{}g}", value, digits));
}

bool Space::has(const std::string& name) const {
  return fixed.contains(name) ||
         std::ranges::any_of(axes, [&](const Axis& axis) { return names_setting(axis, name); });
}

Space& Space::set(const std::string& name, const Value& value) {
  const std::string full = checked_name(name);
  if (has(full)) throw InputError("{} is given twice: remove one", full);
  fixed[full] = canonical(full, to_text(value));
  return *this;
}

Space& Space::add(Axis axis) {
  for (std::string& name : axis.names) {
    name = checked_name(name);
    if (has(name) || std::ranges::count(axis.names, name) > 1) {
      throw InputError("{} is given twice: remove one", name);
    }
    if (name == "plugin") throw InputError("plugin cannot be an axis: list all at the top");
    if (axis.random && (name == "rule.name" || name == "seed")) {
      throw InputError("{} cannot be drawn at random: list it under [grid]", name);
    }
  }
  if (axis.names.empty() || (axis.choices.empty() && !axis.range)) {
    throw InputError("the axis {} has no values: list some", fmt::join(axis.names, ", "));
  }
  if (axis.range) check_range(axis.names.front(), *axis.range);
  for (RawConfig& choice : axis.choices) {
    RawConfig checked;
    for (const auto& [name, text] : choice) {
      const std::string full = checked_name(name);
      checked[full] = canonical(full, text);
    }
    choice = std::move(checked);
  }
  axes.push_back(std::move(axis));
  return *this;
}

Space& Space::pair(const std::vector<std::string>& names,
                   const std::vector<std::vector<Value>>& rows) {
  Axis axis{.names = names};
  for (const auto& row : rows) {
    if (row.size() != names.size()) {
      throw InputError("{} are paired: give each row one value for each", fmt::join(names, ", "));
    }
    RawConfig& choice = axis.choices.emplace_back();
    for (std::size_t i = 0; i < row.size(); ++i) choice[names[i]] = to_text(row[i]);
  }
  return add(std::move(axis));
}

Space& Space::vary(const std::string& name, const std::vector<Value>& values) {
  Axis axis{.names = {name}};
  for (const Value& value : values) axis.choices.push_back({{name, to_text(value)}});
  return add(std::move(axis));
}

Space& Space::vary(const std::string& name, const Range& range, std::int64_t count) {
  const std::string full = checked_name(name);
  check_range(full, range);
  if (count < 2 || count > most_runs) {
    throw InputError("the range of {} needs a count from 2 to {}", name, most_runs);
  }
  std::vector<Value> values;
  values.reserve(static_cast<std::size_t>(count));
  for (std::int64_t i = 0; i < count; ++i) {
    values.emplace_back(range.at(static_cast<double>(i) / static_cast<double>(count - 1), full));
  }
  return vary(full, values);
}

Space& Space::draw(const std::string& name, const Range& range) {
  return add({.names = {name}, .random = true, .range = range});
}

bool Sweep::searches() const {
  const auto is_random = [](const Space& space) {
    return std::ranges::any_of(space.axes, &Axis::random);
  };
  return is_random(*this) ||
         std::ranges::any_of(per_rule, [&](const auto& own) { return is_random(own.second); });
}

void Sweep::override_with(const std::string& name, const std::vector<std::string>& values) {
  const std::string full = checked_name(name);
  std::vector<std::string> wanted;
  wanted.reserve(values.size());
  for (const std::string& value : values) wanted.push_back(canonical(full, value));
  for (auto& [rule, space] : per_rule) forget(space, full);
  // What the file says of a rule that the flag leaves out is no mistake.
  if (full == "rule.name") {
    const bool searched = searches();
    std::erase_if(per_rule, [&](auto& own) { return std::ranges::count(wanted, own.first) == 0; });
    if (searched && !searches()) draws = 0;
  }
  const auto axis =
      std::ranges::find_if(axes, [&](const Axis& other) { return names_setting(other, full); });
  if (axis != axes.end()) {
    *axis = narrowed(*axis, full, wanted);
    return;
  }
  forget(*this, full);
  if (wanted.size() == 1) {
    set(full, wanted.front());
  } else {
    vary(full, {wanted.begin(), wanted.end()});
  }
}

}  // namespace parasol
