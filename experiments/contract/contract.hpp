#pragma once

// What every rule must do, as short runs that `parasol check-rule` makes.

#include <filesystem>
#include <string>
#include <vector>

#include "experiments/config/declarations.hpp"

namespace parasol {

struct Clause {
  const char* name;
  /// `rule` holds the rule's name and settings, and the folder is for run files. Returns what is
  /// wrong and what to change, or nothing. May throw that instead.
  std::string (*check)(const RawConfig& rule, const std::filesystem::path& folder);
};

/// If the first fails, so will the rest.
const std::vector<Clause>& contract();

/// Throws InputError unless the contract's runs can be made with these settings.
void check_contract_settings(const RawConfig& rule);

}  // namespace parasol
