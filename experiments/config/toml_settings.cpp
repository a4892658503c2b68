#include "experiments/config/toml_settings.hpp"

#include <algorithm>
#include <map>
#include <sstream>

#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "data/files/text_file.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t largest_config = std::size_t{4} << 20U;

class Flattener {
 public:
  explicit Flattener(std::string source) : source_(std::move(source)) {}

  Given flatten(const toml::table& root) {
    for (const auto& [key, node] : root) {
      const std::string name(key.str());
      const auto* table = node.as_table();
      if (table == nullptr) {
        add(name, node);
        continue;
      }
      if (table->empty() && full_name(name) == name) add(name, node);
      for (const auto& [inner, value] : *table) add(fmt::format("{}.{}", name, inner.str()), value);
    }
    return std::move(given_);
  }

 private:
  void add(const std::string& name, const toml::node& node) {
    const std::string where = fmt::format("{}, line {}", source_, node.source().begin.line);
    if (std::ranges::count(names_, name) == 0) {
      throw InputError("{}: unknown key '{}': did you mean '{}'?", where, name, suggest(name));
    }
    std::vector<std::string> items;
    if (const auto* list = node.as_array()) {
      for (const auto& item : *list) items.push_back(text_of(item, name, where));
    } else {
      items.push_back(text_of(node, name, where));
    }
    if (!given_.emplace(full_name(name), fmt::format("{}", fmt::join(items, ","))).second) {
      throw InputError("{}: {} is given twice: remove one", where, full_name(name));
    }
  }

  std::string suggest(const std::string& name) const {
    // In TOML a key below a table's header belongs to that table, which is easy to forget.
    const std::string last = name.substr(name.find('.') + 1);
    if (std::ranges::count(names_, last) > 0) return last + "', above the first '[table]";
    return nearest_spelling(name, names_);
  }

  static std::string text_of(const toml::node& node, const std::string& name,
                             const std::string& where) {
    if (const auto* text = node.as_string()) return text->get();
    if (const auto* flag = node.as_boolean()) return to_text(flag->get());
    if (const auto* whole = node.as_integer()) return to_text(whole->get());
    if (const auto* number = node.as_floating_point()) return to_text(number->get());
    throw InputError("{}: {} cannot be a table, a date or a nested list: give a plain value", where,
                     name);
  }

  std::string source_;
  std::vector<std::string> names_ = known_names();
  Given given_;
};

std::string toml_number(double number) {
  std::string text = fmt::format("{}", number);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return text;
}

std::string toml_value(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return toml_number(*number);
  if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    std::vector<std::string> items;
    for (const double number : *list) items.push_back(toml_number(number));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }
  if (const auto* text = std::get_if<std::string>(&value)) {
    std::ostringstream quoted;
    quoted << toml::toml_formatter(toml::value(*text), toml::format_flags::allow_unicode_strings);
    return quoted.str();
  }
  return to_text(value);
}

}  // namespace

Given parse_toml(std::string_view text, const std::string& source) {
  try {
    return Flattener(source).flatten(toml::parse(text));
  } catch (const toml::parse_error& error) {
    const bool redefined = error.description().find("redefine") != std::string_view::npos;
    throw InputError("{}, line {}: {}: {}", source, error.source().begin.line, error.description(),
                     redefined ? "give each key once; beside a [table], its short form is name ="
                               : "write TOML, with text in straight quotes");
  }
}

Given read_toml_file(const std::filesystem::path& path) {
  Given given = parse_toml(read_text_file(path, largest_config), path.string());
  if (given.empty())
    throw InputError("{} holds no settings: fill it in, or leave it out", path.string());
  return given;
}

std::string to_toml(const Settings& settings) {
  std::map<std::string, std::string> tables;
  for (const auto& [name, value] : settings.values()) {
    const auto dot = name.find('.');
    tables[dot == std::string::npos ? "" : name.substr(0, dot)] +=
        fmt::format("{} = {}\n", name.substr(dot + 1), toml_value(value));
  }
  std::string text;
  for (const auto& [table, lines] : tables) {
    text += table.empty() ? lines : fmt::format("\n[{}]\n{}", table, lines);
  }
  return text;
}

}  // namespace parasol
