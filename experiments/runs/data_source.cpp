#include "experiments/runs/data_source.hpp"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> dataset_names() { return {"fashion-mnist", "mnist"}; }

fs::path from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

fs::path data_folder() {
  if (auto folder = from_environment("PARASOL_DATA"); !folder.empty()) return folder;
  fs::path cache = from_environment("XDG_CACHE_HOME");
  if (cache.empty()) cache = from_environment("HOME") / ".cache";
  return cache / "parasol" / "data";
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

}  // namespace

bool is_named_dataset(const std::string& name) {
  return std::ranges::count(dataset_names(), lowercase(name)) > 0;
}

fs::path locate_dataset(const std::string& name) {
  if (is_named_dataset(name)) {
    const fs::path own = data_folder() / lowercase(name);
    for (const fs::path& folder : {own, "/usr/share/datasets" / own.filename()}) {
      if (is_folder(folder)) return folder;
    }
    throw InputError(
        "{0} is not installed: run 'parasol data fetch {0}', put its four IDX files in {1}, or "
        "give "
        "their folder as --data ./DIR",
        lowercase(name), own.string());
  }
  if (is_folder(name)) return name;
  if (std::error_code ignored; fs::exists(name, ignored)) {
    throw InputError("data {} is a file: give the folder that holds the four IDX files", name);
  }
  throw InputError("there is no dataset or folder '{}': check the path, or did you mean '{}'?",
                   name, nearest_spelling(name, dataset_names()));
}

}  // namespace parasol
