#pragma once

// What a sweep asks for, before anything is checked against data or rules. A sweep file, flags and
// an experiment binary all fill in the same Sweep. Methods throw InputError.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "experiments/config/declarations.hpp"

namespace parasol {

inline constexpr std::int64_t most_runs = 100'000;

/// Refuses more than `most_runs`.
void check_sweep_size(std::size_t runs);

struct Range {
  double from = 0;
  double to = 0;
  bool log = false;

  /// The value at `share`, from 0 to 1, rounded as setting `name` needs it and as people write it.
  std::string at(double share, const std::string& name) const;
};

/// Values of one setting, or of several that move together.
struct Axis {
  std::vector<std::string> names;
  /// Each has a value for every name. A rule or an optimizer may bring settings of its own.
  std::vector<RawConfig> choices{};
  /// Each draw of a random search takes one choice, or one value from `range`.
  bool random = false;
  std::optional<Range> range{};
};

/// Fixed settings, and the axes whose product makes the runs.
struct Space {
  RawConfig fixed;
  std::vector<Axis> axes;

  Space& set(const std::string& name, const Value& value);
  Space& vary(const std::string& name, const std::vector<Value>& values);
  /// `count` evenly spaced values, with both ends.
  Space& vary(const std::string& name, const Range& range, std::int64_t count);
  /// Each row has a value for each name.
  Space& pair(const std::vector<std::string>& names, const std::vector<std::vector<Value>>& rows);
  /// For a random search.
  Space& draw(const std::string& name, const Range& range);
  Space& add(Axis axis);

  bool has(const std::string& name) const;
};

enum class Criterion : std::uint8_t { final_value, time_to_target, area };

/// In the order of Criterion.
std::vector<std::string> criterion_names();

/// Which trials stop early: those that cannot win, the worse half at each rung, or none.
enum class Pruning : std::uint8_t { exact, halving, none };

/// In the order of Pruning.
std::vector<std::string> pruning_names();

struct Tuning {
  std::vector<std::string> axes;
  Criterion criterion = Criterion::final_value;
  /// A column of evals/. Empty for the criterion's usual one.
  std::string metric{};
  std::optional<double> target{};
  /// For the trials. The sweep's own seeds are kept for the chosen values.
  std::vector<std::int64_t> seeds{1000};
  /// For a metric whose objective does not say.
  std::optional<bool> higher_is_better{};
  Pruning prune = Pruning::exact;
};

/// A run is left out if each of these settings has one of the listed values.
using Exclusion = std::map<std::string, std::vector<std::string>>;

struct Sweep : Space {
  /// By rule's name. They win over the shared settings and axes.
  std::map<std::string, Space> per_rule;
  std::vector<Exclusion> exclusions;
  /// Of a random search.
  std::int64_t draws = 0;
  std::int64_t search_seed = 0;
  std::optional<Tuning> tuning;

  /// Whether any setting, shared or a rule's own, is drawn at random.
  bool searches() const;

  /// Gives every rule these values, whatever was said before. A value that an axis already has
  /// keeps the settings that go with it.
  void override_with(const std::string& name, const std::vector<std::string>& values);
};

/// The full name. Throws InputError, with the nearest spelling, if no setting has it.
std::string checked_name(const std::string& name);

/// One spelling for each value of a setting, so that 1e-3 is 0.001 and AGN is agn.
std::string canonical(const std::string& name, std::string_view text);

}  // namespace parasol
