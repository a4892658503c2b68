#include "actors/clocks/serial_clock.hpp"

#include <chrono>

namespace parasol {

SerialClock::SerialClock(const Stage& stage)
    : Clock(stage),
      actors_(system_, MachineActors::Threading::serial, *this),
      completions_(stage.workers.size()) {
  stage.pool.pause();
}

SerialClock::~SerialClock() { stage().pool.pause(); }

void SerialClock::run_until_halted() {
  stage().pool.resume();
  try {
    while (!stage().control.halting()) advance();
  } catch (...) {
    stage().control.fail_with_current_exception();
  }
  stage().pool.pause();
}

void SerialClock::evaluate(Snapshot snapshot) {
  Clock::evaluate(std::move(snapshot));
  // How far the run gets must not depend on how long the verdict takes.
  if (stage().training.budget.target) stage().evaluator->drain();
}

void SerialClock::deliver(Message message) {
  actors_.post(std::move(message));
  system_.run_pending();
}

void SerialClock::begin_job(const std::shared_ptr<WindowJob>& job, std::int64_t rank) {
  if (stage().training.trivial(stage().training.window)) return;
  auto completion = std::make_shared<std::promise<void>>();
  completions_[static_cast<std::size_t>(job->worker())] = completion->get_future();
  stage().pool.submit(rank, [job, completion, &pool = stage().pool] {
    job->work([&] { return !pool.pausing(); });
    if (!job->done()) return false;
    completion->set_value();
    return true;
  });
}

bool SerialClock::await_job(int worker) {
  auto& completion = completions_[static_cast<std::size_t>(worker)];
  if (!completion.valid()) {
    stage().job_of(worker)->work([] { return true; });
    return true;
  }
  while (completion.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (stage().control.halting()) return false;
  }
  completion = {};
  return true;
}

}  // namespace parasol
