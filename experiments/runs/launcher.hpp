#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "actors/transport/sockets.hpp"
#include "experiments/config/declarations.hpp"

namespace parasol {

/// This process's place in a job of srun, mpirun or torchrun.
struct Launched {
  std::string launcher;
  /// A variable that the launcher gives its ranks, and does not have itself.
  std::string marker;
  int rank = 0;
  int size = 1;
  /// The job's processes on this machine.
  int local_size = 1;
  /// The same in all of them, and in no other job that runs now.
  std::string job;
  /// A port that all of them can work out, if the launcher names its first machine.
  std::optional<Address> meeting_point{};

  /// From the environment. Empty outside a launcher, in a job of one process, in the shell of
  /// `srun --pty`, and under PARASOL_LAUNCHER=none.
  static std::optional<Launched> detect();

  /// Adds what makes rank 0 the head of the others. Throws InputError if `given` has nodes already.
  void add_settings(RawConfig& given) const;
  /// Where the others find rank 0, if they can tell without being told.
  std::optional<Address> head_address(const RawConfig& given) const;
};

/// The file beside the run file through which rank 0 tells the others its address, or its error.
class Rendezvous {
 public:
  Rendezvous(const std::filesystem::path& run, std::string token);
  Rendezvous(const Rendezvous&) = delete;
  Rendezvous& operator=(const Rendezvous&) = delete;
  ~Rendezvous();

  void announce(const Address& address);
  /// Stays long enough for the others to read it, so that they need not time out.
  void announce_refusal(const std::string& reason);
  /// The same, for a run that has nothing left to do.
  void announce_end();
  /// Throws InputError if rank 0 has refused the run, and EarlyStop if that is over.
  std::optional<Address> read() const;

  const std::filesystem::path& path() const { return path_; }

 private:
  void write(const std::string& line);
  void write_last(const std::string& line);

  std::filesystem::path path_;
  std::string token_;
  bool written_ = false;
};

}  // namespace parasol
