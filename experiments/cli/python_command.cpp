#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include <fmt/format.h>

#include "experiments/cli/commands.hpp"
#include "experiments/runs/installation.hpp"
#include "optimizers/runtime/environment.hpp"

namespace parasol {
namespace {

/// The launcher put libtorch first on the loader's path, where it would shadow Python's libraries.
void forget_libtorch() {
  const std::string added = environment("PARASOL_LIBTORCH").value_or("") + "/lib";
  const std::string path = environment("LD_LIBRARY_PATH").value_or("");
  if (path == added) unsetenv("LD_LIBRARY_PATH");
  if (path.starts_with(added + ':')) setenv("LD_LIBRARY_PATH", &path[added.size() + 1], 1);
}

}  // namespace

Words prepare_python(const std::string& script) {
  const Installation& here = installation();
  std::string search_path = here.resources / "python";
  if (const auto outer = environment("PYTHONPATH")) search_path += ':' + *outer;
  setenv("PYTHONPATH", search_path.c_str(), 1);
  setenv("PARASOL_BINARY", here.program.c_str(), 1);
  setenv("PARASOL_SETUP", here.setup.c_str(), 1);
  forget_libtorch();
  // Unlike -m, a script lets no folder called parasol, where the user stands, shadow the package.
  return {here.python, here.resources / "python/scripts" / script};
}

int python_command(const std::string& name, const Words& words) {
  Words command = prepare_python("start.py");
  command.push_back(name);
  command.insert(command.end(), words.begin(), words.end());
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
  throw std::runtime_error(
      fmt::format("cannot start {}: {}; run {}, or set PARASOL_PYTHON to a Python with "
                  "h5py, pandas, Matplotlib, SciPy and tabulate",
                  command.front(), std::strerror(errno), installation().setup));
}

}  // namespace parasol
