#include "actors/worker/push_pull_worker.hpp"

#include <utility>

#include "actors/protocol/slices.hpp"

namespace parasol {

using Phase = WorkerState::Phase;

void PushPullWorker::handle(const Message& message, Context& context) {
  dispatch<Centre, Trained, Crash>(message, [&](const auto& content) { on(content, context); });
}

void PushPullWorker::on(const Centre& centre, Context& context) {
  if (centre.generation != job()->state().generation) {
    on(Crash{.worker = id()}, context);
    job()->state().generation = centre.generation;
  }
  Replica& replica = job()->state();
  if (!replica.pulled.defined()) {
    mutable_state().idle_since = context.now() - centre.transfer;
    if (centre.buffers.defined()) replica.buffers = centre.buffers.clone();
  }
  mutable_state().transfer += centre.transfer;
  replica.pulled = centre.rest.empty() ? centre.weights : joined(centre.slices(), job()->device());
  replica.schedule_position = centre.samples;
  replica.live_workers = centre.live_workers;
  replica.pace = centre.pace;
  replica.cursor.quota = centre.cursor.quota;

  if (state().phase == Phase::awaiting_pull) {
    // The server's count does not yet hold the window that is about to be committed.
    replica.schedule_position += replica.window_samples;
    to_device(replica, job()->device());
    job()->make_payload();
    push(context);
    if (!replica.cursor.exhausted() && !centre.then_wait) begin_window(context);
    return;
  }
  replica.borrowed = centre.borrowed;
  replica.cursor = centre.cursor;
  replica.step = centre.step;
  replica.fresh_pull = true;
  begin_window(context);
}

void PushPullWorker::on(const Trained& trained, Context& context) {
  if (!is_current(trained)) return;
  mutable_state().timing = close_window(trained);
  const Replica& replica = job()->state();
  if (replica.diverged() || training().rule_info.exchange == Exchange::commit_then_pull) {
    push(context);
  } else {
    mutable_state().phase = Phase::awaiting_pull;
    context.send(Pull{.worker = id(), .generation = replica.generation});
  }
}

void PushPullWorker::on(const Crash& /*crash*/, Context& /*context*/) {
  // The job may still be on a compute thread.
  job()->cancel();
  restore();
}

void PushPullWorker::begin_window(Context& context) {
  job()->state().begin_window();
  mutable_state().phase = Phase::training;
  context.train(job());
}

void PushPullWorker::push(Context& context) {
  Replica& replica = job()->state();
  Push message{.worker = id(),
               .timing = state().timing,
               .rest = std::exchange(replica.rest, {}),
               .packed = std::exchange(replica.packed, {}),
               .generation = replica.generation};
  static_cast<Payload&>(message.commit) = std::exchange(replica.payload, {});
  message.commit.worker = id();
  message.commit.steps = std::ssize(replica.window_steps);
  message.commit.samples = replica.window_samples;
  message.commit.labels = replica.window_labels;
  message.steps = std::exchange(replica.window_steps, {});
  if (replica.buffers.defined()) message.buffers = replica.buffers.clone();
  mutable_state().phase = Phase::awaiting_start;
  context.send(std::move(message));
}

}  // namespace parasol
