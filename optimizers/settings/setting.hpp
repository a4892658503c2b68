#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace parasol {

using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<double>>;

/// As a user would type it after a flag. Numbers read back to the same bits.
std::string to_text(const Value& value);

/// A finite number, and nothing else.
std::optional<double> parse_real(std::string_view text);

/// A whole number, also when written as 1e6.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// The one declaration of a setting. It feeds flags, TOML, --help and the run file.
struct Setting {
  enum class Kind : std::uint8_t { flag, integer, real, reals, text };
  enum class Role : std::uint8_t {
    /// Its value decides the result.
    deciding,
    /// It may name a file, which then counts by its contents, wherever it lies.
    file,
    /// It says how a run is carried out, and not what it finds.
    operational,
    /// The same, for how nodes find and trust each other. It holds for one start of a run.
    contact,
  };

  std::string name;
  Kind kind = Kind::text;
  std::string help;
  std::optional<Value> fallback{};
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  bool low_excluded = false;
  bool high_excluded = false;
  std::vector<std::string> choices{};
  /// Another setting of the same table, which this one stands in for when it is given.
  std::string replaced{};
  Role role = Role::deciding;
  /// Whether one value is a comma-separated list.
  bool is_list = false;

  static Setting flag(std::string name, std::string help);
  static Setting integer(std::string name, std::string help);
  static Setting real(std::string name, std::string help);
  static Setting reals(std::string name, std::string help);
  static Setting text(std::string name, std::string help);

  Setting by_default(Value value) const;
  Setting at_least(double bound) const;
  Setting above(double bound) const;
  Setting at_most(double bound) const;
  Setting below(double bound) const;
  Setting one_of(std::vector<std::string> names) const;
  Setting instead_of(std::string other) const;
  Setting as(Role new_role) const;
  Setting as_list() const;

  /// What is accepted, such as "a number above 0".
  std::string expectation() const;

  /// Throws InputError unless `given` is of this kind and in range.
  Value parse(std::string_view given) const;
};

/// Values by name, already checked against their declarations.
class Settings {
 public:
  using Map = std::map<std::string, Value, std::less<>>;

  Settings() = default;
  explicit Settings(Map values) : values_(std::move(values)) {}

  /// The declarations' defaults, with `changes` on top.
  static Settings defaults(const std::vector<Setting>& declared, Map changes = {});

  /// The same for values that are yet to be checked. Throws InputError, which names the `owner`.
  static Settings checked(const std::vector<Setting>& declared, const Map& given,
                          const std::string& owner);

  bool has(std::string_view name) const { return values_.contains(name); }
  bool flag(std::string_view name) const;
  std::int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  double real_or(std::string_view name, double absent) const;
  const std::vector<double>& reals(std::string_view name) const;
  const std::string& text(std::string_view name) const;
  std::string text_or(std::string_view name, const char* absent) const;

  void set(const std::string& name, Value value) { values_[name] = std::move(value); }
  void erase(const std::string& name) { values_.erase(name); }

  /// The settings under `name.`, without that prefix.
  Settings table(std::string_view name) const;
  const Map& values() const { return values_; }

 private:
  const Value& at(std::string_view name) const;

  Map values_;
};

}  // namespace parasol
