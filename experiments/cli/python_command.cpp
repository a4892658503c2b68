#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <stdexcept>

#include <fmt/format.h>

#include "build_paths.hpp"
#include "experiments/cli/commands.hpp"

namespace parasol {

int python_command(const std::string& name, const Words& words) {
  const char* chosen = std::getenv("PARASOL_PYTHON");
  const char* search_path = std::getenv("PYTHONPATH");
  std::string own_path = PARASOL_PYTHON_PACKAGE;
  if (search_path != nullptr && *search_path != '\0') own_path += fmt::format(":{}", search_path);
  setenv("PYTHONPATH", own_path.c_str(), 1);
  setenv("PARASOL_BINARY", std::filesystem::read_symlink("/proc/self/exe").c_str(), 1);

  // -P keeps a folder called parasol, where the user stands, from shadowing the package.
  Words command{chosen != nullptr ? chosen : PARASOL_PYTHON, "-P", "-m", "parasol", name};
  command.insert(command.end(), words.begin(), words.end());
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  execvp(pointers.front(), pointers.data());
  throw std::runtime_error(
      fmt::format("cannot start {}: {}; run scripts/build, or set PARASOL_PYTHON to a Python with "
                  "h5py, pandas and Matplotlib",
                  command.front(), std::strerror(errno)));
}

}  // namespace parasol
