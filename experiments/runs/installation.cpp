#include "experiments/runs/installation.hpp"

#include "build_paths.hpp"
#include "experiments/plugins/external_task.hpp"
#include "optimizers/runtime/environment.hpp"
#include "optimizers/runtime/own_library.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

Installation locate() {
  const auto python = environment("PARASOL_PYTHON");
  const fs::path self = can_load_tasks() ? own_library().parent_path().parent_path() / "bin/parasol"
                                         : fs::read_symlink("/proc/self/exe");
  // cmake/Install.cmake puts the program into lib/parasol/bin, and the launcher's files above it.
  const fs::path own = self.parent_path().parent_path();
  if (std::error_code ignored; fs::exists(own / "facts.sh", ignored)) {
    const fs::path prefix = own.parent_path().parent_path();
    return {.program = prefix / "bin/parasol",
            .resources = prefix / "share/parasol",
            .cmake_package = prefix / "lib/cmake/Parasol",
            .python = python.value_or("python3"),
            .setup = "'parasol setup'"};
  }
  return {.program = self,
          .resources = PARASOL_SOURCE_DIR,
          .cmake_package = PARASOL_BINARY_DIR "/lib/cmake/Parasol",
          .python = python.value_or(PARASOL_PYTHON),
          .setup = "scripts/build"};
}

}  // namespace

const Installation& installation() {
  static const Installation found = locate();
  return found;
}

}  // namespace parasol
