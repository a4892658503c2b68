#include "experiments/sweeps/sweep_file.hpp"

#include <algorithm>
#include <functional>

#include <fmt/ranges.h>

#include "experiments/config/toml_document.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

using Node = toml::node;
using Visitor = std::function<void(const std::string&, const Node&)>;

/// On all axes together. A range makes many from one short line, long before runs can be counted.
constexpr std::int64_t most_values = 2 * most_runs;

/// A value that stands alone counts as a list of one.
std::vector<const Node*> items_of(const Node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const Node*> items;
  for (const Node& item : *node.as_array()) items.push_back(&item);
  return items;
}

std::string one_value(const std::string& name, const Node& node) {
  const Setting& setting = any_declaration(checked_name(name));
  const bool is_list = setting.kind == Setting::Kind::reals || name == "cluster.pause" ||
                       name == "cluster.join" || name == "cluster.crash" || name == "plugin";
  if (node.is_array() && !is_list) {
    throw InputError("{} has a list where it takes one value: an axis is a list under [grid]",
                     name);
  }
  return text_of(node, name);
}

/// A value, or a table such as {name = "aeasgd", alpha = 0.05}.
RawConfig choice_of(const std::string& name, const Node& node) {
  if (!node.is_table()) return {{name, one_value(name, node)}};
  const std::string table = name.substr(0, name.rfind(".name"));
  if (full_name(table) == table || !node.as_table()->contains("name")) {
    throw InputError("this table in the list of {} needs to be like {{name = \"adag\", gamma = 1}}",
                     name);
  }
  RawConfig choice;
  for (const auto& [key, value] : *node.as_table()) {
    const std::string inner = fmt::format("{}.{}", table, key.str());
    choice[inner] = one_value(inner, value);
  }
  return choice;
}

class SweepReader {
 public:
  explicit SweepReader(const TomlDocument& document) : document_(document) {}

  Sweep read() {
    document_.load_plugins_with(choose_plugins);
    each(document_.root(), "the file", [&](const std::string& key, const Node& node) {
      if (key == "for") {
        each(node, "for", [&](const std::string& rule, const Node& own) { read_rule(rule, own); });
      } else if (key == "exclude") {
        for (const Node* item : items_of(node)) read_exclusion(*item);
      } else if (key == "tune") {
        read_tuning(node);
      } else {
        read_part(sweep_, key, node);
      }
    });
    return std::move(sweep_);
  }

 private:
  /// In the order of the file, which is that of the axes.
  void each(const Node& table, std::string_view what, const Visitor& visit) const {
    if (!table.is_table()) throw InputError("{0} must be a table: write [{0}]", what);
    std::vector<std::pair<std::string, const Node*>> entries;
    for (const auto& [key, node] : *table.as_table()) entries.emplace_back(key.str(), &node);
    std::ranges::stable_sort(entries, [](const auto& a, const auto& b) {
      return a.second->source().begin < b.second->source().begin;
    });
    for (const auto& entry : entries) {
      document_.at(*entry.second, [&] { visit(entry.first, *entry.second); });
    }
  }

  template <class Enum>
  static Enum one_named(const std::vector<std::string>& names, const std::string& key,
                        const std::string& text) {
    const auto name = std::get<std::string>(Setting::text(key, "").one_of(names).parse(text));
    return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
  }

  static bool holds_settings(const std::string& key) {
    return std::ranges::any_of(
        known_names(), [&](const std::string& name) { return name.starts_with(key + '.'); });
  }

  /// Joins `rule.gamma` and the like, which TOML reads as tables, into names again.
  void each_setting(const std::string& key, const Node& node, const Visitor& visit) const {
    if (!node.is_table() || !holds_settings(key)) {
      check_key(key);
      visit(key, node);
      return;
    }
    each(node, key, [&](const std::string& inner, const Node& value) {
      each_setting(key + '.' + inner, value, visit);
    });
  }

  void each_setting_in(const Node& table, std::string_view what, const Visitor& visit) const {
    each(table, what,
         [&](const std::string& key, const Node& node) { each_setting(key, node, visit); });
  }

  static void check_section(const std::string& key, const std::vector<std::string>& keys) {
    if (std::ranges::count(keys, key) > 0) return;
    throw InputError("unknown key '{}': did you mean '{}'? Choose from {}", key,
                     nearest_spelling(key, keys), fmt::join(keys, ", "));
  }

  void read_part(Space& space, const std::string& key, const Node& node) {
    if (key == "grid") {
      each_setting_in(node, key, [&](const std::string& name, const Node& values) {
        read_axis(space, name, values, /*random=*/false);
      });
    } else if (key == "random") {
      read_random(space, node);
    } else if (key == "paired") {
      for (const Node* item : items_of(node)) read_pairs(space, *item);
    } else {
      if ((node.is_table() || node.is_array_of_tables()) && !holds_settings(key)) {
        check_section(key, {"grid", "paired", "random", "exclude", "for", "tune", "rule",
                            "optimizer", "model", "data", "schedule", "cluster", "client"});
      }
      each_setting(key, node, [&](const std::string& name, const Node& value) {
        space.set(name, one_value(name, value));
      });
    }
  }

  void read_rule(const std::string& name, const Node& node) {
    Space& space = sweep_.per_rule[canonical("rule.name", name)];
    each(node, "for." + name,
         [&](const std::string& key, const Node& part) { read_part(space, key, part); });
    if (space.has("plugin")) throw InputError("plugin is for the whole sweep: move it to the top");
    if (space.has("rule.name")) throw InputError("[for.{}] cannot name a rule: remove that", name);
  }

  void count_values(std::int64_t more) {
    values_ += more;
    if (values_ > most_values) {
      throw InputError("the axes have over {} values in all: split the sweep", most_values);
    }
  }

  void read_axis(Space& space, const std::string& name, const Node& values, bool random) {
    if (!values.is_table()) {
      count_values(std::ssize(items_of(values)));
      Axis axis{.names = {name}, .random = random};
      for (const Node* item : items_of(values)) axis.choices.push_back(choice_of(name, *item));
      space.add(std::move(axis));
      return;
    }
    std::vector<std::string> keys{"from", "to", "log"};
    if (!random) keys.emplace_back("count");
    RawConfig range;
    each(values, name, [&](const std::string& key, const Node& value) {
      check_section(key, keys);
      range[key] = text_of(value, key);
    });
    range.try_emplace("log", "false");
    if (range.size() < keys.size()) {
      throw InputError(
          "the range of {} is incomplete: write {{from = 1e-4, to = 1e-2, {}log = true}}", name,
          random ? "" : "count = 5, ");
    }
    const Range ends{.from = std::get<double>(Setting::real("from", "").parse(range["from"])),
                     .to = std::get<double>(Setting::real("to", "").parse(range["to"])),
                     .log = std::get<bool>(Setting::flag("log", "").parse(range["log"]))};
    if (random) {
      space.draw(name, ends);
    } else {
      space.vary(name, ends, whole("count", range["count"]));
      count_values(std::ssize(space.axes.back().choices));
    }
  }

  static std::int64_t whole(const std::string& name, const std::string& text) {
    return std::get<std::int64_t>(Setting::integer(name, "").at_least(0).parse(text));
  }

  void read_random(Space& space, const Node& table) {
    each(table, "random", [&](const std::string& key, const Node& node) {
      if (key != "draws" && key != "search-seed") {
        each_setting(key, node, [&](const std::string& name, const Node& values) {
          read_axis(space, name, values, /*random=*/true);
        });
      } else if (&space != &sweep_) {
        throw InputError("{} is the same for all rules: move it to [random]", key);
      } else {
        (key == "draws" ? sweep_.draws : sweep_.search_seed) = whole(key, text_of(node, key));
      }
    });
  }

  void read_pairs(Space& space, const Node& table) {
    Axis axis;
    each_setting_in(table, "paired", [&](const std::string& name, const Node& values) {
      const auto items = items_of(values);
      count_values(std::ssize(items));
      if (axis.names.empty()) axis.choices.resize(items.size());
      if (items.size() != axis.choices.size()) {
        throw InputError("{} has {} values, but is paired with the {} of {}: give as many", name,
                         items.size(), axis.choices.size(), axis.names.front());
      }
      axis.names.push_back(name);
      for (std::size_t i = 0; i < items.size(); ++i) {
        axis.choices[i].merge(choice_of(name, *items[i]));
      }
    });
    space.add(std::move(axis));
  }

  void read_exclusion(const Node& table) {
    Exclusion& exclusion = sweep_.exclusions.emplace_back();
    each_setting_in(table, "[exclude]", [&](const std::string& name, const Node& values) {
      const std::string full = full_name(name);
      for (const Node* item : items_of(values)) {
        exclusion[full].push_back(canonical(full, one_value(name, *item)));
      }
    });
    if (exclusion.empty()) throw InputError("an [[exclude]] is empty: fill it in, or remove it");
  }

  void read_tuning(const Node& table) {
    Tuning& tuning = sweep_.tuning.emplace();
    each(table, "tune", [&](const std::string& key, const Node& node) {
      check_section(
          key, {"axes", "criterion", "metric", "higher-is-better", "target", "seeds", "prune"});
      const std::string text = text_of(node, key);
      if (key == "axes") {
        for (const auto& name : split(text, ',')) tuning.axes.push_back(checked_name(name));
      } else if (key == "criterion") {
        tuning.criterion = one_named<Criterion>(criterion_names(), key, text);
      } else if (key == "prune") {
        tuning.prune = one_named<Pruning>(pruning_names(), key, text);
      } else if (key == "metric") {
        tuning.metric = lowercase(trimmed(text));
      } else if (key == "higher-is-better") {
        tuning.higher_is_better = std::get<bool>(Setting::flag(key, "").parse(text));
      } else if (key == "target") {
        tuning.target = std::get<double>(declaration("target").parse(text));
      } else {
        tuning.seeds.clear();
        for (const auto& seed : split(text, ',')) tuning.seeds.push_back(whole(key, seed));
      }
    });
  }

  const TomlDocument& document_;
  Sweep sweep_;
  std::int64_t values_ = 0;
};

}  // namespace

Sweep read_sweep_file(const std::filesystem::path& path) {
  return SweepReader(TomlDocument::read(path)).read();
}

}  // namespace parasol
