#pragma once

#include <future>
#include <vector>

#include "actors/clocks/machine_actors.hpp"

namespace parasol {

/// What the simulator and replay share: messages take effect one at a time on the calling thread,
/// while jobs run ahead on the compute pool. Nobody looks at a job until its completion is due.
class SerialClock : public Clock {
 public:
  ~SerialClock() override;

  void run_until_halted() final;
  void evaluate(Snapshot snapshot) override;

 protected:
  explicit SerialClock(const Stage& stage);

  /// Delivers the next event, ends the run, or returns because a halt came while it waited.
  virtual void advance() = 0;

  void deliver(Message message);
  /// Jobs of lower rank are needed sooner.
  void begin_job(const std::shared_ptr<WindowJob>& job, std::int64_t rank);
  /// False if the run is halting and the job may not be done.
  bool await_job(int worker);

 private:
  ActorSystem system_ = ActorSystem::on_this_thread();
  MachineActors actors_;
  std::vector<std::future<void>> completions_;
};

}  // namespace parasol
