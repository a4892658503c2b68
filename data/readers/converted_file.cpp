#include "data/readers/converted_file.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "data/readers/text_file.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/child_process.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

OpenFile nameless_file() {
  OpenFile file(std::tmpfile(), &std::fclose);
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
  return file;
}

std::filesystem::path path_of(const OpenFile& file) {
  return fmt::format("/proc/self/fd/{}", fileno(file.get()));
}

}  // namespace

ConvertedFile::ConvertedFile(std::vector<std::string> command,
                             const std::vector<std::string>& arguments)
    : file_(nameless_file()) {
  const std::string& source = arguments.at(1);
  if (command.empty())
    throw InputError("{} needs Python to be read: convert it with parasol.save_data", source);
  command.insert(command.end(), arguments.begin(), arguments.end());
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  const OpenFile complaint = nameless_file();
  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, fileno(file_.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, fileno(complaint.get()), STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words.front(), &streams, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&streams);
  if (error != 0) {
    throw InputError("{} is read by Python, and {} cannot start ({}): set PARASOL_PYTHON", source,
                     command.front(), std::strerror(error));
  }
  const int status = wait_for_child(child);
  if (status == 0) return;
  constexpr std::size_t most_bytes = 1 << 20;
  const auto lines =
      split(std::string(trimmed(read_text_file(path_of(complaint), most_bytes))), '\n');
  if (WIFSIGNALED(status) || lines.empty())
    throw InputError("Python was stopped while it read {}: it may need more memory", source);
  throw InputError("{}", lines.back());
}

std::filesystem::path ConvertedFile::path() const { return path_of(file_); }

}  // namespace parasol
