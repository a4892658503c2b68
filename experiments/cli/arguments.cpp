#include "experiments/cli/arguments.hpp"

#include <algorithm>
#include <set>
#include <sstream>

#include <boost/program_options.hpp>
#include <fmt/ranges.h>

#include "experiments/config/toml_settings.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace po = boost::program_options;

constexpr unsigned help_width = 100;

std::set<std::string> switch_names(const std::vector<Setting>& own) {
  std::set<std::string> names{"force", "help"};
  auto groups = all_setting_groups();
  groups.push_back({.title = "", .settings = own});
  for (const SettingGroup& group : groups) {
    for (const Setting& setting : group.settings) {
      if (setting.kind == Setting::Kind::flag) names.insert(setting.name);
    }
  }
  return names;
}

/// Gives each bare switch its value. Left to Boost, --quiet would swallow the config file after it.
std::vector<std::string> with_explicit_switches(const std::vector<std::string>& words,
                                                const std::vector<Setting>& own) {
  const auto switches = switch_names(own);
  std::vector<std::string> result;
  for (std::size_t i = 0; i < words.size(); ++i) {
    result.push_back(words[i] == "-h" ? "--help" : words[i]);
    if (!result.back().starts_with("--") || !switches.contains(result.back().substr(2))) continue;
    const std::string next = i + 1 < words.size() ? lowercase(words[i + 1]) : "";
    // What is a switch to one rule may be a number to another.
    const std::string name = result.back().substr(2);
    if (name.starts_with("rule.") && any_declaration(name).kind != Setting::Kind::flag &&
        !next.empty() && !next.starts_with("--")) {
      continue;
    }
    const auto is_truth = [](const std::string& word) { return word == "true" || word == "false"; };
    result.back() += !next.empty() && std::ranges::all_of(split(next, ','), is_truth)
                         ? '=' + words[++i]
                         : "=true";
  }
  return result;
}

/// Comes before all parsing, since a plug-in's rules bring flags of their own. Returns the list of
/// all --plugin flags, which is empty if there is none.
std::string load_named_plugins(const std::vector<std::string>& words) {
  constexpr std::string_view flag = "--plugin=";
  std::vector<std::string> lists;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i].starts_with(flag)) lists.push_back(words[i].substr(flag.size()));
    if (words[i] == "--plugin" && i + 1 < words.size() && !words[i + 1].starts_with("--")) {
      lists.push_back(words[i + 1]);
    }
  }
  return lists.empty() ? "" : choose_plugins(fmt::format("{}", fmt::join(lists, ",")));
}

/// A sweep's flag may list several.
std::string part_names(const PartSetting& kind, const std::string& list) {
  auto names = split(list, ',');
  for (std::string& name : names) name = part_name(kind, name);
  return fmt::format("{}", fmt::join(names, ","));
}

/// For the same reason. Returns the words with their short names.
std::vector<std::string> load_named_parts(std::vector<std::string> words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    for (const PartSetting& kind : part_settings) {
      for (const std::string& flag :
           {std::string("--") + kind.table, std::string("--") + kind.name}) {
        if (i > 0 && words[i - 1] == flag) words[i] = part_names(kind, words[i]);
        if (words[i].starts_with(flag + '='))
          words[i] = flag + '=' + part_names(kind, words[i].substr(flag.size() + 1));
      }
    }
  }
  return words;
}

/// A flag may belong to a rule of the config file's plug-in.
void load_plugins_of_config(const std::vector<std::string>& words) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool is_output = words[i].starts_with('-') || (i > 0 && words[i - 1] == "--out");
    if (words[i].ends_with(".toml") && !is_output) choose_plugins_of(words[i]);
  }
}

std::vector<po::option> parse_options(const std::vector<std::string>& words,
                                      const std::vector<Setting>& own) {
  auto names = known_names();
  names.insert(names.end(), {"out", "force", "help"});
  for (const Setting& option : own) names.push_back(option.name);
  po::options_description flags;
  for (const auto& name : names) flags.add_options()(name.c_str(), po::value<std::string>());
  const auto unknown = [&](const std::string& flag) {
    const std::string name = flag.substr(0, flag.find('='));
    const auto first_letter = std::min(name.find_first_not_of('-'), name.size());
    return InputError("unknown flag '{}': did you mean '--{}'?", name,
                      nearest_spelling(name.substr(first_letter), names));
  };
  try {
    // No abbreviations, which a later flag could make ambiguous. No short flags, so that a value
    // may begin with a minus.
    namespace style = po::command_line_style;
    auto options =
        po::command_line_parser(with_explicit_switches(words, own))
            .options(flags)
            .style(style::allow_long | style::long_allow_adjacent | style::long_allow_next)
            .run()
            .options;
    for (const po::option& option : options) {
      const std::string& value = option.value.at(0);
      if (option.string_key.empty() && value.starts_with('-')) throw unknown(value);
      if (value.starts_with("--")) {
        throw InputError("--{} needs a value: give one before {}", option.string_key, value);
      }
    }
    return options;
  } catch (const po::unknown_option& error) {
    throw unknown(error.get_option_name());
  } catch (const po::error& error) {
    throw InputError("{}: write --NAME VALUE", error.what());
  }
}

std::string placeholder(const Setting& setting) {
  switch (setting.kind) {
    case Setting::Kind::integer:
      return "N";
    case Setting::Kind::real:
      return "X";
    case Setting::Kind::reals:
      return "X,Y,...";
    default:
      return setting.choices.empty() ? "TEXT" : "NAME";
  }
}

}  // namespace

Arguments parse_arguments(const std::vector<std::string>& words,
                          const std::vector<Setting>& options) {
  Arguments arguments;
  arguments.options = Settings::defaults(options);
  const std::string plugins = load_named_plugins(words);
  if (plugins.empty()) load_plugins_of_config(words);
  for (const po::option& option : parse_options(load_named_parts(words), options)) {
    const std::string& name = option.string_key;
    if (name == "plugin" && arguments.given.contains(name)) continue;
    const std::string& value = name == "plugin" ? plugins : option.value.at(0);
    const auto own = std::ranges::find(options, name, &Setting::name);
    if (!name.empty()) arguments.in_order.emplace_back(full_name(name), value);
    if (name.empty()) {
      arguments.positional.push_back(value);
    } else if (own != options.end()) {
      arguments.options.set(name, own->parse(value));
    } else if (name == "out") {
      arguments.out = value;
    } else if (name == "force" || name == "help") {
      (name == "force" ? arguments.force : arguments.help) =
          std::get<bool>(Setting::flag(name, "").parse(value));
    } else {
      arguments.given[full_name(name)] = value;
    }
  }
  return arguments;
}

RawConfig with_config_file(const Arguments& arguments) {
  RawConfig given = arguments.given;
  if (!arguments.positional.empty()) given.merge(read_toml_file(arguments.positional.front()));
  return given;
}

std::vector<std::string> with_short_rule_name(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (!word.starts_with('-')) word = part_name(rule_part, word);
  }
  return words;
}

const std::string& sole_operand(const Arguments& arguments, std::string_view usage) {
  if (arguments.positional.size() != 1 || !arguments.given.empty() || arguments.out ||
      arguments.force) {
    throw InputError("this command takes one name and no settings: write parasol {}", usage);
  }
  return arguments.positional.front();
}

std::vector<SettingGroup> all_setting_groups() {
  auto groups = setting_groups();
  for (const SettingGroup& group : component_groups()) {
    groups.push_back({.title = "Settings of " + group.title, .settings = group.settings});
  }
  return groups;
}

std::string describe_settings(const std::vector<SettingGroup>& groups) {
  po::options_description all(help_width);
  for (const SettingGroup& group : groups) {
    po::options_description section(group.title, help_width);
    for (const Setting& setting : group.settings) {
      const std::string name = setting.name.substr(0, setting.name.rfind(".name"));
      if (setting.kind == Setting::Kind::flag) {
        section.add_options()(name.c_str(), setting.help.c_str());
        continue;
      }
      std::string help = setting.help;
      if (!setting.choices.empty()) help += fmt::format(" [{}]", fmt::join(setting.choices, ", "));
      if (setting.fallback) help += fmt::format(" (default {})", to_text(*setting.fallback));
      section.add_options()(
          name.c_str(), po::value<std::string>()->value_name(placeholder(setting)), help.c_str());
    }
    all.add(section);
  }
  std::ostringstream text;
  text << all;
  return text.str();
}

}  // namespace parasol
