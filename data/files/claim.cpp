// A claim is the last of the files STEM.0, STEM.1, ... To take over a dead one, a process creates
// the next. Only one can, whereas two could each delete the dead file and write their own.

#include "data/files/claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <sstream>

#include <fmt/format.h>

#include "data/files/atomic_file.hpp"
#include "data/files/shared_file.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// For a file that its owner has created but not yet filled in.
constexpr double blank_lease_seconds = 5;

fs::path file_of(const fs::path& stem, int generation) {
  return beside(stem, '.' + std::to_string(generation));
}

int count_generations(const fs::path& stem) {
  int count = 0;
  while (access(file_of(stem, count).c_str(), F_OK) == 0) ++count;
  return count;
}

std::optional<ProcessMark> live_owner(const fs::path& path) {
  // Read first, since that makes a network file system refresh the file's time.
  std::istringstream file(read_shared_file(path).value_or(""));
  ProcessMark owner = ProcessMark::read(file);
  double lease = 0;
  const bool filled_in = static_cast<bool>(file >> lease);
  std::error_code gone;
  const std::chrono::duration<double> age =
      fs::file_time_type::clock::now() - fs::last_write_time(path, gone);
  if (gone || age.count() > (filled_in ? lease : blank_lease_seconds)) return std::nullopt;
  if (filled_in && !owner.may_be_alive()) return std::nullopt;
  return owner;
}

}  // namespace

std::optional<ProcessMark> Claim::holder(const fs::path& stem) {
  const int count = count_generations(stem);
  return count == 0 ? std::nullopt : live_owner(file_of(stem, count - 1));
}

std::unique_ptr<Claim> Claim::take(const fs::path& stem, double lease_seconds) {
  const int generation = count_generations(stem);
  if (generation > 0 && live_owner(file_of(stem, generation - 1))) return nullptr;
  const fs::path path = file_of(stem, generation);
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file.get() < 0 && errno == EEXIST) return nullptr;
  if (file.get() < 0) throw write_error(path, std::strerror(errno));
  auto claim = std::make_unique<Claim>(stem, generation);
  // The last owner was not dead but has just let go, so others will not see this generation.
  if (count_generations(stem) <= generation) {
    claim->generation_ = -1;
    unlink(path.c_str());
    return nullptr;
  }
  const std::string mark = fmt::format("{} {}\n", ProcessMark::own().text(), lease_seconds);
  if (write(file.get(), mark.data(), mark.size()) != std::ssize(mark)) {
    throw write_error(path, std::strerror(errno));
  }
  return claim;
}

void Claim::renew() const { utimensat(AT_FDCWD, file_of(stem_, generation_).c_str(), nullptr, 0); }

Claim::~Claim() {
  // If it was taken over meanwhile, the files are the new owner's to remove.
  if (count_generations(stem_) > generation_ + 1) return;
  for (int generation = generation_; generation >= 0; --generation) {
    unlink(file_of(stem_, generation).c_str());
  }
}

}  // namespace parasol
