#pragma once

#include "actors/executors/real_time_scheduler.hpp"

namespace parasol {

/// Runs on the wall clock, with every actor in this process.
class RealTimeExecutor final : public Executor, private Router {
 public:
  /// `saved` is empty for a new run.
  RealTimeExecutor(const ExecutorContext& run, ActorSystem& system, Server& server,
                   std::optional<ExecutorState> saved)
      : scheduler_(run, system, *this, &server) {
    if (saved) scheduler_.restore(std::move(*saved));
  }

  Context& context() override { return scheduler_; }
  void run_until_halted() override {
    scheduler_.resume();
    scheduler_.wait_for_halt();
    scheduler_.quiesce();
  }
  std::optional<ExecutorState> save() override { return scheduler_.save(); }
  Attributes measurements() const override { return scheduler_.measurements(); }

 private:
  void send(Message message) override { scheduler_.post(std::move(message)); }
  bool hosts(int /*worker*/) const override { return true; }
  void acknowledge(const PeerEvent& event, std::int64_t steps) override {
    scheduler_.allow_steps(event.worker, steps);
  }

  RealTimeScheduler scheduler_;
};

}  // namespace parasol
