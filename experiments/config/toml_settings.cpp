#include "experiments/config/toml_settings.hpp"

#include <map>
#include <sstream>

#include <boost/locale/encoding_utf.hpp>
#include <fmt/ranges.h>

#include "experiments/config/toml_document.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

RawConfig flatten(const TomlDocument& document) {
  document.load_plugins_with(load_plugins);
  RawConfig given;
  const auto add = [&](const std::string& name, const toml::node& node) {
    document.at(node, [&] {
      // Reading a stored run's settings must not run the Python that declares these.
      if (!document.root().contains(name.substr(0, name.find('.')) + "-file")) check_key(name);
      if (!given.emplace(full_name(name), text_of(node, name)).second) {
        throw InputError("{} is given twice: remove one", full_name(name));
      }
    });
  };
  for (const auto& [key, node] : document.root()) {
    const std::string name(key.str());
    if (name == "grid") {
      document.at(node, [] { throw InputError("[grid] makes this a sweep: use parasol sweep"); });
    }
    const auto* table = node.as_table();
    if (table == nullptr || (table->empty() && full_name(name) == name)) {
      add(name, node);
      continue;
    }
    for (const auto& [inner, value] : *table) add(fmt::format("{}.{}", name, inner.str()), value);
  }
  return given;
}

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
    quoted << toml::toml_formatter(toml::value(as_utf8(*text)),
                                   toml::format_flags::allow_unicode_strings);
    return quoted.str();
  }
  return to_text(value);
}

}  // namespace

RawConfig parse_toml(std::string_view text, const std::string& source) {
  return flatten(TomlDocument(text, source));
}

RawConfig read_toml_file(const std::filesystem::path& path) {
  return flatten(TomlDocument::read(path));
}

void choose_plugins_of(const std::filesystem::path& path) {
  // A pipe can be read only once.
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
  TomlDocument::read(path).load_plugins_with(choose_plugins);
}

std::string as_utf8(const std::string& text) {
  // The conversion drops what is not UTF-8.
  if (boost::locale::conv::utf_to_utf<char>(text) == text && !text.starts_with(percent_encoded))
    return text;
  std::string encoded(percent_encoded);
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    encoded += byte > 127 || byte == '%' ? fmt::format("%{:02X}", byte) : std::string(1, letter);
  }
  return encoded;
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
