#include "optimizers/settings/setting.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <memory>

#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

template <class Number>
std::optional<Number> parse_exactly(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const char* const end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, number);
  if (result.ec != std::errc() || result.ptr != end) return std::nullopt;
  return number;
}

template <class Field>
Setting with_field(Setting setting, Field Setting::* field, Field value) {
  setting.*field = std::move(value);
  return setting;
}

bool in_range(const Setting& setting, double number) {
  return (setting.low_excluded ? number > setting.low : number >= setting.low) &&
         (setting.high_excluded ? number < setting.high : number <= setting.high);
}

std::optional<Value> parse_list(const Setting& setting, std::string_view given) {
  std::vector<double> numbers;
  for (const auto& part : split(given, ',')) {
    const auto number = parse_real(part);
    if (!number || !in_range(setting, *number)) return std::nullopt;
    numbers.push_back(*number);
  }
  if (numbers.empty()) return std::nullopt;
  return numbers;
}

std::optional<Value> parse_text(const Setting& setting, std::string_view given) {
  if (trimmed(given).empty()) return std::nullopt;
  if (setting.choices.empty()) return std::string(given);
  std::string choice = lowercase(trimmed(given));
  if (std::ranges::count(setting.choices, choice) > 0) return choice;
  throw InputError("unknown {} '{}': did you mean '{}'? Choose from {}{}", setting.name, given,
                   nearest_spelling(given, setting.choices), fmt::join(setting.choices, ", "),
                   setting.name == "rule.name" ? ", or add the --plugin that has it" : "");
}

std::optional<Value> try_parse(const Setting& setting, std::string_view given) {
  switch (setting.kind) {
    case Setting::Kind::flag: {
      const auto word = lowercase(trimmed(given));
      if (word == "true" || word == "1") return true;
      if (word == "false" || word == "0") return false;
      return std::nullopt;
    }
    case Setting::Kind::integer: {
      const auto number = parse_integer(given);
      if (number && in_range(setting, static_cast<double>(*number))) return *number;
      return std::nullopt;
    }
    case Setting::Kind::real: {
      const auto number = parse_real(given);
      if (number && in_range(setting, *number)) return *number;
      return std::nullopt;
    }
    case Setting::Kind::reals:
      return parse_list(setting, given);
    case Setting::Kind::text:
      return parse_text(setting, given);
  }
  return std::nullopt;
}

}  // namespace

std::string to_text(const Value& value) {
  if (const auto* list = std::get_if<std::vector<double>>(&value)) {
    return fmt::format("{}", fmt::join(*list, ","));
  }
  if (const auto* flag = std::get_if<bool>(&value)) return fmt::format("{}", *flag);
  if (const auto* whole = std::get_if<std::int64_t>(&value)) return fmt::format("{}", *whole);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{}", *number);
  return std::get<std::string>(value);
}

std::optional<double> parse_real(std::string_view text) {
  const auto number = parse_exactly<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (const auto whole = parse_exactly<std::int64_t>(text)) return whole;
  const auto number = parse_real(text);
  if (!number || *number != std::floor(*number) || std::abs(*number) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*number);
}

Setting Setting::flag(std::string name, std::string help) {
  return {.name = std::move(name),
          .kind = Kind::flag,
          .help = std::move(help),
          .fallback = Value(false)};
}

Setting Setting::integer(std::string name, std::string help) {
  return {.name = std::move(name), .kind = Kind::integer, .help = std::move(help)};
}

Setting Setting::real(std::string name, std::string help) {
  return {.name = std::move(name), .kind = Kind::real, .help = std::move(help)};
}

Setting Setting::reals(std::string name, std::string help) {
  return {.name = std::move(name), .kind = Kind::reals, .help = std::move(help), .is_list = true};
}

Setting Setting::text(std::string name, std::string help) {
  return {.name = std::move(name), .kind = Kind::text, .help = std::move(help)};
}

Setting Setting::by_default(Value value) const {
  // Lets a real setting say by_default(0).
  const auto* whole = std::get_if<std::int64_t>(&value);
  if (kind == Kind::real && whole != nullptr) value = static_cast<double>(*whole);
  return with_field(*this, &Setting::fallback, std::optional(std::move(value)));
}

Setting Setting::at_least(double bound) const { return with_field(*this, &Setting::low, bound); }

Setting Setting::above(double bound) const {
  return with_field(at_least(bound), &Setting::low_excluded, true);
}

Setting Setting::at_most(double bound) const { return with_field(*this, &Setting::high, bound); }

Setting Setting::below(double bound) const {
  return with_field(at_most(bound), &Setting::high_excluded, true);
}

Setting Setting::one_of(std::vector<std::string> names) const {
  return with_field(*this, &Setting::choices, std::move(names));
}

Setting Setting::instead_of(std::string other) const {
  return with_field(*this, &Setting::replaced, std::move(other));
}

Setting Setting::as(Role new_role) const { return with_field(*this, &Setting::role, new_role); }

Setting Setting::as_list() const { return with_field(*this, &Setting::is_list, true); }

std::string Setting::expectation() const {
  if (kind == Kind::flag) return "true or false";
  if (kind == Kind::text) {
    return choices.empty() ? "some text" : fmt::format("one of {}", fmt::join(choices, ", "));
  }
  std::string words = "a number";
  if (kind == Kind::integer) words = "a whole number";
  if (kind == Kind::reals) words = "a comma-separated list of numbers";
  if (std::isfinite(low)) words += fmt::format(" {} {}", low_excluded ? ">" : ">=", low);
  if (std::isfinite(low) && std::isfinite(high)) words += " and";
  if (std::isfinite(high)) words += fmt::format(" {} {}", high_excluded ? "<" : "<=", high);
  return words;
}

Value Setting::parse(std::string_view given) const {
  if (auto value = try_parse(*this, given)) return std::move(*value);
  throw InputError("{} cannot be '{}': give {}", name, given, expectation());
}

Settings Settings::checked(const std::vector<Setting>& declared, const Map& given,
                           const std::string& owner) {
  Map values;
  for (const auto& [name, value] : given) {
    const auto setting = std::ranges::find(declared, name, &Setting::name);
    if (setting == declared.end()) throw InputError("{} has no setting {}: remove it", owner, name);
    values[name] = setting->parse(to_text(value));
  }
  return defaults(declared, std::move(values));
}

Settings Settings::defaults(const std::vector<Setting>& declared, Map changes) {
  for (const auto& setting : declared) {
    if (setting.fallback) changes.try_emplace(setting.name, *setting.fallback);
  }
  return Settings(std::move(changes));
}

const Value& Settings::at(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    throw std::logic_error(fmt::format("the setting '{}' is undeclared or has no value", name));
  }
  return found->second;
}

bool Settings::flag(std::string_view name) const { return std::get<bool>(at(name)); }

std::int64_t Settings::integer(std::string_view name) const {
  return std::get<std::int64_t>(at(name));
}

double Settings::real(std::string_view name) const {
  const auto* whole = std::get_if<std::int64_t>(&at(name));
  return whole != nullptr ? static_cast<double>(*whole) : std::get<double>(at(name));
}

double Settings::real_or(std::string_view name, double absent) const {
  return has(name) ? real(name) : absent;
}

std::string Settings::text_or(std::string_view name, const char* absent) const {
  return has(name) ? text(name) : absent;
}

const std::vector<double>& Settings::reals(std::string_view name) const {
  return std::get<std::vector<double>>(at(name));
}

const std::string& Settings::text(std::string_view name) const {
  return std::get<std::string>(at(name));
}

Settings Settings::table(std::string_view name) const {
  const std::string prefix = std::string(name) + '.';
  Settings inner;
  for (const auto& [key, value] : values_) {
    if (key.starts_with(prefix)) inner.set(key.substr(prefix.size()), value);
  }
  return inner;
}

}  // namespace parasol
