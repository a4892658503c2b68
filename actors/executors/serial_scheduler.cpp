#include "actors/executors/serial_scheduler.hpp"

#include <chrono>

namespace parasol {

SerialScheduler::SerialScheduler(const ExecutorContext& run, Server& server, Context& context)
    : run_(run),
      mailboxes_(system_, run.workers, &server, {context, open_gate_, run.control}),
      completions_(run.workers.size()) {
  run.pool.pause();
}

SerialScheduler::~SerialScheduler() { run_.pool.pause(); }

void SerialScheduler::run_until_halted(const std::function<void()>& advance) {
  run_.pool.resume();
  try {
    while (!run_.control.halting()) advance();
  } catch (...) {
    run_.control.fail_with_current_exception();
  }
  run_.pool.pause();
}

void SerialScheduler::deliver(Message&& message) {
  mailboxes_.post(std::move(message));
  system_.run_pending();
}

void SerialScheduler::begin_job(const std::shared_ptr<WindowJob>& job, std::int64_t rank) {
  if (run_.training.trivial(run_.training.window)) return;
  auto completion = std::make_shared<std::promise<void>>();
  completions_[static_cast<std::size_t>(job->worker())] = completion->get_future();
  run_.pool.submit(rank, [job, completion, &pool = run_.pool] {
    job->work([&] { return !pool.pausing(); });
    if (!job->done()) return false;
    completion->set_value();
    return true;
  });
}

bool SerialScheduler::await_job(int worker) {
  auto& completion = completions_[static_cast<std::size_t>(worker)];
  if (!completion.valid()) {
    run_.worker(worker).job()->work([] { return true; });
    return true;
  }
  while (completion.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    if (run_.control.halting()) return false;
  }
  completion = {};
  return true;
}

}  // namespace parasol
