#include "experiments/plugins/scaffold.hpp"

#include <map>

#include <boost/algorithm/string/replace.hpp>

#include "data/files/atomic_file.hpp"
#include "data/readers/text_file.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_name = 40;

std::string filled_in(const std::string& file, const std::string& name,
                      const ScaffoldOrigin& origin) {
  std::string text = read_text_file(origin.templates / file, 1U << 20U);
  boost::replace_all(text, "@NAME@", name);
  // Nothing in a bracket argument is code to CMake.
  boost::replace_all(text, "@PARASOL@", "[==[" + origin.cmake_package.string() + "]==]");
  return text;
}

}  // namespace

void write_scaffold(const std::string& name, ScaffoldKind kind, const fs::path& folder,
                    const ScaffoldOrigin& origin) {
  if (!is_plain_name(name) || name.size() > longest_name) {
    throw InputError(
        "a rule cannot be called '{}': use up to {} lower-case letters, digits and hyphens, "
        "beginning with a letter",
        name, longest_name);
  }
  if (registered_rules().contains(unaliased(name))) {
    throw InputError("there is already a rule called {}: choose another name", name);
  }
  std::error_code error;
  if (fs::exists(folder, error) && !(fs::is_directory(folder) && fs::is_empty(folder))) {
    throw InputError("{} exists: choose another name, or another folder with --out",
                     folder.string());
  }
  const std::string stem = kind.peer ? "peer" : "rule";
  std::string trace = filled_in(stem + ".py.in", name, origin);
  std::map<std::string, std::string> files;
  if (kind.python) {
    files["rule.py"] = filled_in("python_" + stem + ".py.in", name, origin);
    boost::replace_all(trace, "import sys\nimport tempfile\n",
                       "import tempfile\nfrom pathlib import Path\n");
    boost::replace_all(trace, fmt::format("plugin=sys.argv[1],\n        rule=\"{}\"", name),
                       R"(rule=f"{Path(__file__).parent}/rule.py:Mine")");
  } else {
    files["CMakeLists.txt"] = filled_in("CMakeLists.txt.in", name, origin);
    files[name + ".cpp"] = filled_in(stem + ".cpp.in", name, origin);
  }
  files["test_trace.py"] = trace;
  fs::create_directories(folder, error);
  if (error) {
    throw InputError("cannot create '{}' ({}): choose another folder with --out", folder.string(),
                     error.message());
  }
  for (const auto& [file_name, text] : files) {
    write_atomically(folder / file_name, text);
  }
}

}  // namespace parasol
