#include "experiments/sweeps/points.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "experiments/config/robustness_settings.hpp"
#include "experiments/config/rule_settings.hpp"
#include "optimizers/compression/catalogue.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/local/local_optimizer.hpp"
#include "optimizers/random.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

/// Of the settings of all runs together. Each run has its own copy of a long list.
constexpr std::size_t most_text_bytes = std::size_t{64} << 20U;

/// Keyed by the setting's name, so that all rules try the same values, and another axis or more
/// draws leave them as they were.
RawConfig drawn(const Axis& axis, std::int64_t search_seed, std::int64_t draw) {
  const std::string& name = axis.names.front();
  RandomStream random(search_seed, 0, Purpose::search);
  for (const char letter : name) random = random.branch(letter);
  if (axis.range) return {{name, axis.range->at(random.uniform(draw), name)}};
  return axis.choices[random.bits(draw) % axis.choices.size()];
}

void overlay(RawConfig& point, const RawConfig& settings) {
  for (const auto& [name, text] : settings) point[name] = text;
}

bool takes(const RawConfig& point, const std::string& name) {
  if (is_unused_by_robustness(point, name)) return false;
  const RuleInfo& named = registered_rules().at(value_in(point, "rule.name"));
  if (name == "server-optimizer") return point.contains(name) && takes_server_optimizer(named);
  const auto& forms = named.by_server_optimizer;
  const auto form = forms.find(value_in(point, "server-optimizer"));
  const RuleInfo& rule = form == forms.end() ? named : registered_rules().at(form->second);
  const bool steps_on_server =
      point.contains("server-optimizer") && takes_server_optimizer(rule) && forms.empty();
  if (name == "window" || name == "local-epochs") return rule.takes_window && !steps_on_server;
  if (name == "optimizer.reset") return takes_reset(rule) && !steps_on_server;
  if (name.starts_with("optimizer.") && rule.optimizer_use == OptimizerUse::none) {
    if (name == "optimizer.weight-decay") return true;
    return name == "optimizer.name" && value_in(point, name) == "sgd";
  }
  const std::size_t dot = name.find('.');
  const auto declares = [&](const std::vector<Setting>& settings) {
    return name.ends_with(".name") ||
           std::ranges::count(settings, name.substr(dot + 1), &Setting::name) > 0;
  };
  if (name.starts_with("rule.")) return declares(rule.settings);
  if (name.starts_with("compression.")) {
    const bool is_rules = !point.contains("compression.name") && !rule.defaults.compression.empty();
    return rule.compression_use != CompressionUse::none &&
           declares(compressor(is_rules ? rule.defaults.compression
                                        : value_in(point, "compression.name"))
                        .settings);
  }
  const std::string optimizer =
      value_in(point, steps_on_server ? "server-optimizer" : "optimizer.name");
  return !name.starts_with("optimizer.") || declares(optimizer_called(optimizer).settings);
}

/// A run's settings as they are gathered.
struct Draft {
  RawConfig settings;
  /// Those that were given for its rule or optimizer in particular. They win, and are never
  /// dropped.
  RawConfig own{};
};

class Expansion {
 public:
  explicit Expansion(const Sweep& sweep)
      : sweep_(sweep), exclusion_used_(sweep.exclusions.size()) {}

  Points run() {
    const bool searches = sweep_.searches();
    if (searches && sweep_.draws < 1) throw InputError("[random] needs its number: add draws = 20");
    if (!searches && sweep_.draws > 0) {
      throw InputError("draws has no effect without a setting under [random]: remove it");
    }
    check_sweep_size(static_cast<std::size_t>(sweep_.draws));
    multiply({.settings = sweep_.fixed}, sweep_, /*own=*/false, [&](const Draft& shared) {
      for (std::int64_t draw = 0; draw < std::max<std::int64_t>(sweep_.draws, 1); ++draw) {
        add_with_own_settings(shared, draw);
      }
    });
    check_everything_is_used();
    list_varied();
    return std::move(points_);
  }

 private:
  static void choose(Draft& draft, const Axis& axis, const RawConfig& choice, bool own) {
    for (const auto& [name, text] : choice) {
      const bool brought_along = std::ranges::count(axis.names, name) == 0;
      (own || brought_along ? draft.own : draft.settings)[name] = text;
    }
  }

  /// Visits the product of the axes, the last one fastest, without holding it.
  template <class Visit>
  static void multiply(const Draft& start, const Space& space, bool own, Visit visit) {
    std::size_t count = 1;
    for (const Axis& axis : space.axes) {
      if (!axis.random) check_sweep_size(count *= axis.choices.size());
    }
    for (std::size_t index = 0; index < count; ++index) {
      Draft draft = start;
      std::size_t stride = count;
      for (const Axis& axis : space.axes) {
        if (axis.random) continue;
        stride /= axis.choices.size();
        choose(draft, axis, axis.choices[index / stride % axis.choices.size()], own);
      }
      visit(draft);
    }
  }

  void draw_into(Draft& draft, const Space& space, std::int64_t draw, bool own) const {
    for (const Axis& axis : space.axes) {
      if (axis.random) choose(draft, axis, drawn(axis, sweep_.search_seed, draw), own);
    }
  }

  void add_with_own_settings(Draft draft, std::int64_t draw) {
    draw_into(draft, sweep_, draw, /*own=*/false);
    const std::string rule = value_in(draft.settings, "rule.name");
    rules_.insert(rule);
    const auto found = sweep_.per_rule.find(rule);
    if (found == sweep_.per_rule.end()) {
      add(draft);
      return;
    }
    overlay(draft.own, found->second.fixed);
    draw_into(draft, found->second, draw, /*own=*/true);
    multiply(draft, found->second, /*own=*/true, [&](const Draft& own) { add(own); });
  }

  void add(const Draft& draft) {
    // Repeats and exclusions must not let an absurd product run for ever.
    check_sweep_size(++considered_ / 10);
    RawConfig point = draft.settings;
    overlay(point, draft.own);
    if (is_excluded(point)) return;
    for (const auto& [name, text] : draft.settings) {
      const bool taken = draft.own.contains(name) || takes(point, name);
      taken_[name] = taken_[name] || taken || text == value_in({}, name);
      if (!taken) point.erase(name);
    }
    // An attack that is left out takes along the settings that it has brought.
    if (draft.settings.contains("attack.name") && !point.contains("attack.name"))
      std::erase_if(point, [](const auto& entry) { return entry.first.starts_with("attack."); });
    if (is_excluded(point) || !seen_.insert(point).second) return;
    for (const auto& [name, text] : point) text_bytes_ += name.size() + text.size();
    if (text_bytes_ > most_text_bytes) {
      throw InputError("the settings of all runs come to over {} MiB: split the sweep",
                       most_text_bytes >> 20U);
    }
    points_.all.push_back(std::move(point));
    check_sweep_size(points_.all.size());
  }

  bool is_excluded(const RawConfig& point) {
    bool excluded = false;
    for (std::size_t i = 0; i < sweep_.exclusions.size(); ++i) {
      const auto matches = [&](const auto& entry) {
        return std::ranges::count(entry.second, value_in(point, entry.first)) > 0;
      };
      if (std::ranges::all_of(sweep_.exclusions[i], matches)) exclusion_used_[i] = excluded = true;
    }
    return excluded;
  }

  void check_everything_is_used() {
    if (points_.all.empty()) throw InputError("every run is excluded: remove an [[exclude]]");
    for (const auto& [name, taken] : taken_) {
      if (!taken) throw InputError("{} has no effect on any run of the sweep: remove it", name);
    }
    for (const auto& [rule, space] : sweep_.per_rule) {
      if (rules_.contains(rule)) continue;
      points_.warnings.push_back(fmt::format("[for.{0}] is unused: no run has rule {0}", rule));
    }
    for (std::size_t i = 0; i < exclusion_used_.size(); ++i) {
      if (exclusion_used_[i]) continue;
      points_.warnings.push_back(fmt::format("[[exclude]] number {} matches no run", i + 1));
    }
  }

  void list_varied() {
    std::vector<std::string> names{"rule.name"};
    const auto note = [&](const std::string& name) {
      if (name != "seed" && std::ranges::count(names, name) == 0) names.push_back(name);
    };
    for (const Axis& axis : sweep_.axes) std::ranges::for_each(axis.names, note);
    for (const RawConfig& point : points_.all) {
      for (const auto& [name, text] : point) note(name);
    }
    names.emplace_back("seed");
    std::ranges::copy_if(names, std::back_inserter(points_.varied), [&](const std::string& name) {
      const std::string first = value_in(points_.all.front(), name);
      return std::ranges::any_of(
          points_.all, [&](const RawConfig& point) { return value_in(point, name) != first; });
    });
  }

  const Sweep& sweep_;
  Points points_;
  std::size_t considered_ = 0;
  std::size_t text_bytes_ = 0;
  std::set<RawConfig> seen_;
  std::set<std::string> rules_;
  std::map<std::string, bool> taken_;
  std::vector<bool> exclusion_used_;
};

}  // namespace

std::string value_in(const RawConfig& point, const std::string& name) {
  if (const auto found = point.find(name); found != point.end()) return found->second;
  const bool of_component = (name.starts_with("rule.") || name.starts_with("optimizer.") ||
                             name.starts_with("compression.") || name.starts_with("attack.") ||
                             name.starts_with("aggregator.")) &&
                            !name.ends_with(".name") && name != "aggregator.first";
  if (of_component) return "";
  if (const auto rule = point.find("rule.name");
      rule != point.end() && registered_rules().contains(rule->second)) {
    const RuleDefaults& own = registered_rules().at(rule->second).defaults;
    if (name == "optimizer.name" && !own.optimizer.empty()) return own.optimizer;
    // It depends on the data and the budget.
    if (name == "window" && (own.window != 1 || point.contains("clients"))) return "";
  }
  const auto& fallback = declaration(name).fallback;
  return fallback ? to_text(*fallback) : "";
}

std::string Points::label(const RawConfig& point) const {
  std::string text = value_in(point, "rule.name");
  for (const std::string& name : varied) {
    const auto found = point.find(name);
    if (name == "rule.name" || name == "name" || found == point.end()) continue;
    text += fmt::format(", {}={}", name.substr(0, name.rfind(".name")), found->second);
  }
  return text;
}

Points expand(const Sweep& sweep) { return Expansion(sweep).run(); }

}  // namespace parasol
