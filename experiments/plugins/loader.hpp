#pragma once

// Loading plug-ins, which stay for the life of the process. Load before any run has begun.

#include <optional>
#include <string>
#include <string_view>

#include "experiments/plugins/plugin.hpp"

namespace parasol {

/// Whether a rule, setting, problem or model can have this name.
bool is_plain_name(std::string_view name);

/// Loads a comma-separated list of libraries, unless they are loaded, and returns it with absolute
/// paths. Throws InputError.
std::string load_plugins(std::string_view list);

/// As load_plugins(), and from now on this list stands in for any other. That is how a flag wins
/// over a config file, and over the paths in a run file.
std::string choose_plugins(std::string_view list);

/// Of a loaded plug-in's contents, by its absolute path.
std::optional<std::string> plugin_hash(const std::string& path);

template <class Item>
struct FromPlugin {
  Item item;
  std::string plugin_hash;
};

/// A plug-in's, or a built-in one. Throws InputError.
TestFunction find_test_function(std::string_view name);

/// Null if no plug-in has it.
const FromPlugin<TestFunction>* plugin_problem(std::string_view name);
/// `name` may end in a colon and an argument.
const FromPlugin<ModelInfo>* plugin_model(std::string_view name);

}  // namespace parasol
