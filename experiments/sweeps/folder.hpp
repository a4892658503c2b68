#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "data/files/claim.hpp"

namespace parasol {

/// `pruned` is a trial that tuning needs no more of. `cut` was started and stopped, and will be
/// resumed.
enum class RunState : std::uint8_t { finished, diverged, pruned, failed, running, cut, pending };

inline constexpr std::array run_state_names{"finished", "diverged", "pruned", "failed",
                                            "running",  "cut",      "pending"};

struct RunStanding {
  RunState state = RunState::pending;
  /// Why it diverged or failed, or who runs it.
  std::string cause{};
  /// False if it failed for a cause outside the run, so that a repeat tries it again.
  bool lasting = true;

  bool ended() const { return state <= RunState::failed; }
};

/// A run's place in a sweep folder.
struct RunSlot {
  std::string identity;
  /// From the folder.
  std::filesystem::path file;
};

/// The runs in a sweep's folder, and who is working on which. The files alone hold the state, so
/// any number of processes can share it, and none can leave it wrong by dying.
class SweepFolder {
 public:
  /// Writes nothing; the folder need not exist.
  explicit SweepFolder(std::filesystem::path root);

  const std::filesystem::path& root() const { return root_; }
  /// Throws InputError if it cannot.
  void create(bool with_trials) const;

  /// What a run's file is called, but for its identity.
  static std::string name_for(const std::string& label, bool trial);
  /// The same, of a file in stored().
  static std::string name_in(const std::filesystem::path& file);

  /// The file that already has this identity, or was given it, or else one named by the label.
  RunSlot slot_of(const std::string& identity, const std::string& label, bool trial);
  std::filesystem::path path_of(const RunSlot& slot) const { return root_ / slot.file; }
  /// By identity, the run files that were there when this object was made.
  const std::map<std::string, std::filesystem::path>& stored() const { return stored_; }

  RunStanding inspect(const RunSlot& slot) const;
  /// As inspect(), for the holder of the run's claim.
  RunStanding inspect_files(const RunSlot& slot) const;
  /// Null if another process holds it, or still writes the run.
  std::unique_ptr<Claim> claim(const RunSlot& slot, double lease_seconds) const;
  std::unique_ptr<Claim> claim_manifest() const;
  /// For a finished or diverged run: removes what its process left if it was killed just then.
  void tidy(const RunSlot& slot, double lease_seconds) const;

  /// For a pruned trial. If it is needed after all, it starts again.
  void discard_checkpoint(const RunSlot& slot, double lease_seconds) const;

  /// So that no process tries the run again unasked.
  void record_failure(const RunSlot& slot, const std::string& cause) const;
  void forget_failure(const RunSlot& slot) const;

 private:
  std::filesystem::path claim_stem(const std::string& name) const {
    return root_ / "claims" / name;
  }

  std::filesystem::path root_;
  std::map<std::string, std::filesystem::path> stored_;
  std::map<std::string, std::filesystem::path> named_;
};

}  // namespace parasol
