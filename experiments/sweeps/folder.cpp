#include "experiments/sweeps/folder.hpp"

#include <cctype>

#include <fmt/format.h>

#include "data/files/checkpoint_file.hpp"
#include "data/files/run_lock.hpp"
#include "data/files/shared_file.hpp"
#include "data/runfile/newer_run_file.hpp"
#include "data/runfile/run_reader.hpp"
#include "experiments/migration/stored_config.hpp"
#include "experiments/sweeps/failures.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t identity_letters = 16;
/// Leaves room, within a name's 255 bytes, for the identity and the suffixes of side files.
constexpr std::size_t longest_label = 160;
constexpr double manifest_lease_seconds = 30;

/// "adag, lr=0.01" becomes adag_lr=0.01, with nothing that a shell or another system would mind.
std::string file_label(const std::string& label) {
  std::string name;
  for (std::size_t i = 0; i < label.size() && name.size() < longest_label; ++i) {
    const auto letter = static_cast<unsigned char>(label[i]);
    if (label.compare(i, 2, ", ") == 0) {
      name += '_';
      ++i;
    } else if (letter == '/' && name.find('=') != std::string::npos) {
      // Of a path, the last part says most.
      name.erase(name.rfind('=') + 1);
    } else if (letter != '+') {
      // A plus is left out, since as a hyphen it would turn 1e+20 into 1e-20.
      const bool plain =
          std::isalnum(letter) != 0 || letter == '.' || letter == '=' || letter == '_';
      name += plain ? label[i] : '-';
    }
  }
  return name;
}

fs::path failure_path(const fs::path& run) { return beside(run, ".failed"); }

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

}  // namespace

SweepFolder::SweepFolder(fs::path root) : root_(std::move(root)) {
  for (const fs::path part : {"trials", "runs"}) {
    std::error_code absent;
    for (const auto& entry : fs::directory_iterator(root_ / part, absent)) {
      const std::string stem = entry.path().stem().string();
      if (entry.path().extension() != ".h5" || stem.size() <= identity_letters) continue;
      stored_[stem.substr(stem.size() - identity_letters)] = part / entry.path().filename();
    }
  }
}

void SweepFolder::create(bool with_trials) const {
  for (const char* part : {"claims", "runs", with_trials ? "trials" : "runs"}) {
    std::error_code error;
    fs::create_directories(root_ / part, error);
    if (error) {
      throw InputError("cannot create the folder {}: {}; choose another place", root_.string(),
                       error.message());
    }
  }
}

std::string SweepFolder::name_for(const std::string& label, bool trial) {
  return fmt::format("{}/{}_", trial ? "trials" : "runs", file_label(label));
}

std::string SweepFolder::name_in(const fs::path& file) {
  const std::string name = fs::path(file).replace_extension().string();
  return name.substr(0, name.size() - identity_letters);
}

RunSlot SweepFolder::slot_of(const std::string& identity, const std::string& label, bool trial) {
  const auto found = stored_.find(identity);
  if (found != stored_.end()) return {.identity = identity, .file = found->second};
  const fs::path file = name_for(label, trial) + identity + ".h5";
  return {.identity = identity, .file = named_.try_emplace(identity, file).first->second};
}

RunStanding SweepFolder::inspect_files(const RunSlot& slot) const {
  const fs::path path = path_of(slot);
  RunStanding standing;
  if (is_there(path)) {
    try {
      const RunReader run(path);
      if (!run.has_attribute("identity") || run.text("identity") != slot.identity) {
        return {.state = RunState::failed,
                .cause = "its file now holds another run: move that out of the folder"};
      }
      const std::string status = run.text("status");
      if (status == "finished") return {.state = RunState::finished};
      if (status == "diverged") return {.state = RunState::diverged, .cause = run.text("reason")};
      standing.state = RunState::cut;
    } catch (const NewerRunFile& error) {
      return {.state = RunState::failed, .cause = error.what()};
    } catch (const InputError&) {
      return {.state = RunState::failed, .cause = "its file is damaged: restore it, or delete it"};
    }
  }
  if (const auto cause = read_shared_file(failure_path(path)); cause && !is_machine_fault(*cause)) {
    return {.state = RunState::failed, .cause = *cause};
  }
  return standing;
}

RunStanding SweepFolder::inspect(const RunSlot& slot) const {
  RunStanding standing = inspect_files(slot);
  if (standing.ended()) return standing;
  auto owner = Claim::holder(claim_stem(slot.identity));
  if (!owner) owner = RunLock::holder(path_of(slot));
  if (!owner) return standing;
  return {.state = RunState::running,
          .cause = fmt::format("process {} on {}", owner->process, owner->host)};
}

std::unique_ptr<Claim> SweepFolder::claim(const RunSlot& slot, double lease_seconds) const {
  // A frozen process renews no claim, but would write the run again when it wakes.
  if (RunLock::holder(path_of(slot))) return nullptr;
  auto claim = Claim::take(claim_stem(slot.identity), lease_seconds);
  if (claim) RunLock::remove_foreign_mark(path_of(slot));
  return claim;
}

std::unique_ptr<Claim> SweepFolder::claim_manifest() const {
  return Claim::take(claim_stem("manifest"), manifest_lease_seconds);
}

void SweepFolder::tidy(const RunSlot& slot, double lease_seconds) const {
  const fs::path path = path_of(slot);
  if (!is_there(beside(claim_stem(slot.identity), ".0")) && !is_there(beside(path, ".lock")))
    return;
  // Letting go of these two removes their files.
  const auto claimed = claim(slot, lease_seconds);
  if (!claimed) return;
  const RunLock lock(path);
  if (stored_config(RunReader(path))["keep-checkpoint"] != to_text(true)) remove_checkpoint(path);
}

void SweepFolder::discard_checkpoint(const RunSlot& slot, double lease_seconds) const {
  const fs::path path = path_of(slot);
  if (!is_there(checkpoint_path(path))) return;
  if (const auto claimed = claim(slot, lease_seconds)) remove_checkpoint(path);
}

void SweepFolder::record_failure(const RunSlot& slot, const std::string& cause) const {
  write_atomically(failure_path(path_of(slot)), cause);
}

void SweepFolder::forget_failure(const RunSlot& slot) const {
  fs::remove(failure_path(path_of(slot)));
}

}  // namespace parasol
