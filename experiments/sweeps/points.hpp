#pragma once

#include <string>
#include <vector>

#include "experiments/sweeps/sweep.hpp"

namespace parasol {

/// A sweep, multiplied out.
struct Points {
  /// The settings of each run. No two are spelt alike, and the first axis changes most slowly.
  std::vector<RawConfig> all;
  /// The settings that differ between them: the rule first, and the seed last.
  std::vector<std::string> varied;
  std::vector<std::string> warnings;

  /// Such as "adag, lr=0.001, seed=1": the rule, and those of `varied` that the point has.
  std::string label(const RawConfig& point) const;
};

/// A setting that only some of the rules or optimizers take goes to those alone. Throws InputError.
Points expand(const Sweep& sweep);

/// What a point says of a setting, or else the setting's default, or else nothing.
std::string value_in(const RawConfig& point, const std::string& name);

}  // namespace parasol
