#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "data/files/atomic_file.hpp"
#include "experiments/sweeps/job.hpp"

namespace parasol {

/// One run, in a fork of this process. It shares the loaded libraries and data, so it starts in
/// milliseconds, and a crash takes nothing else with it. It dies with its parent.
class RunProcess {
 public:
  /// Resumes the run if it has a checkpoint. The caller holds its claim.
  RunProcess(const PlannedRun& run, const std::filesystem::path& file, const Inputs& inputs,
             int threads, const std::function<int()>& pending_signal, const Pause& pause);
  RunProcess(const RunProcess&) = delete;
  RunProcess& operator=(const RunProcess&) = delete;
  ~RunProcess();

  /// poll() reports it once the process has ended.
  int end_descriptor() const { return end_.get(); }
  /// From 0 to 1.
  double share_done() const;
  /// Asks the run to save a checkpoint and end.
  void stop(int signal);
  /// Replaces the time of its Pause.
  void pause_after(double time);
  /// Waits for the process to end.
  RunStanding finish();

  struct Board;

 private:
  std::shared_ptr<Board> board_;
  Descriptor end_;
  pid_t process_ = 0;
};

}  // namespace parasol
