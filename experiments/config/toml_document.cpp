#include "experiments/config/toml_document.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/ranges.h>

#include "data/readers/text_file.hpp"
#include "experiments/config/declarations.hpp"
#include "experiments/config/toml_nesting.hpp"
#include "experiments/plugins/python_parts.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t largest_file = std::size_t{4} << 20U;

class LocatedError : public InputError {
  using InputError::InputError;
};

std::string decoded(std::string_view text, const std::string& name) {
  if (!text.starts_with(percent_encoded)) return std::string(text);
  std::string bytes;
  for (std::size_t i = percent_encoded.size(); i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%') {
      const std::string digits(text.substr(i + 1, 2));
      const char* end = digits.data() + digits.size();
      if (digits.size() < 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end) {
        throw InputError("{} has a % without two hexadecimal digits: write it as %25", name);
      }
      i += 2;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string plain_text_of(const toml::node& node, const std::string& name) {
  if (const auto* text = node.as_string()) return decoded(text->get(), name);
  if (const auto* flag = node.as_boolean()) return to_text(flag->get());
  if (const auto* whole = node.as_integer()) return to_text(whole->get());
  if (const auto* number = node.as_floating_point()) return to_text(number->get());
  throw InputError("{} cannot be a table, a date or a nested list: give a plain value", name);
}

}  // namespace

TomlDocument::TomlDocument(std::string_view text, std::string source) : source_(std::move(source)) {
  if (const auto line = line_nested_too_deeply(text)) {
    throw InputError("{}, line {}: keys or brackets nest over {} deep: close or remove some",
                     source_, *line, deepest_nesting);
  }
  try {
    root_ = toml::parse(text);
  } catch (const toml::parse_error& error) {
    const bool redefined = error.description().find("redefine") != std::string_view::npos;
    throw InputError("{}, line {}: {}: {}", source_, error.source().begin.line, error.description(),
                     redefined ? "give each key once; beside rule.gamma or a table [rule], rule is "
                                 "written rule.name = ..., and so on"
                               : "write TOML, with text in straight quotes");
  }
}

TomlDocument TomlDocument::read(const std::filesystem::path& path) {
  TomlDocument document(read_text_file(path, largest_file), path.string());
  if (document.root_.empty()) {
    throw InputError("{} holds no settings: fill it in, or leave it out", path.string());
  }
  return document;
}

void TomlDocument::at(const toml::node& node, const std::function<void()>& work) const {
  try {
    work();
  } catch (const LocatedError&) {
    throw;
  } catch (const InputError& error) {
    throw LocatedError("{}, line {}: {}", source_, node.source().begin.line, error.what());
  }
}

void TomlDocument::load_parts_in(const toml::node& node, const PartSetting* kind) const {
  if (const auto* table = node.as_table()) {
    for (const auto& [key, inner] : *table) {
      const PartSetting* named = key == "name" ? kind : nullptr;
      for (const PartSetting& part : part_settings) {
        if (key == part.table || key == part.name) named = &part;
      }
      load_parts_in(inner, named);
    }
  } else if (const auto* array = node.as_array()) {
    for (const toml::node& item : *array) load_parts_in(item, kind);
  } else if (kind != nullptr && node.is_string()) {
    at(node, [&] { part_name(*kind, text_of(node, kind->name)); });
  }
}

void TomlDocument::load_plugins_with(std::string (*load)(std::string_view)) const {
  load_parts_in(root_, nullptr);
  if (const toml::node* list = root_.get("plugin"))
    at(*list, [&] { load(text_of(*list, "plugin")); });
}

std::string text_of(const toml::node& node, const std::string& name) {
  if (!node.is_array()) return plain_text_of(node, name);
  std::vector<std::string> items;
  for (const auto& item : *node.as_array()) items.push_back(plain_text_of(item, name));
  return fmt::format("{}", fmt::join(items, ","));
}

void check_key(const std::string& name) {
  const auto& names = known_names();
  if (std::ranges::count(names, name) > 0) return;
  // In TOML a key below a table's header belongs to that table, which is easy to forget.
  const std::string last = name.substr(name.find('.') + 1);
  throw InputError("unknown key '{}': did you mean '{}'?", name,
                   std::ranges::count(names, last) > 0 ? last + "', above the first '[table]"
                                                       : nearest_spelling(name, names));
}

}  // namespace parasol
