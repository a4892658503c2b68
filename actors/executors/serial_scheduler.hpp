#pragma once

#include <functional>
#include <future>
#include <vector>

#include "actors/executors/executor.hpp"
#include "actors/executors/mailboxes.hpp"

namespace parasol {

/// What the simulator and replay share: messages take effect one at a time on the calling thread,
/// while jobs run ahead on the compute pool. Nobody looks at a job until its completion is due.
class SerialScheduler {
 public:
  SerialScheduler(const ExecutorContext& run, Server& server, Context& context);
  ~SerialScheduler();

  /// `advance` delivers the next event, ends the run, or returns because a halt came first.
  void run_until_halted(const std::function<void()>& advance);

  void deliver(Message&& message);
  /// Jobs of lower rank are needed sooner.
  void begin_job(const std::shared_ptr<WindowJob>& job, std::int64_t rank);
  /// False if the run is halting and the job may not be done.
  bool await_job(int worker);

 private:
  ExecutorContext run_;
  ActorSystem system_ = ActorSystem::on_this_thread();
  Gate open_gate_;
  Mailboxes mailboxes_;
  std::vector<std::future<void>> completions_;
};

}  // namespace parasol
