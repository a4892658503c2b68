#include "actors/worker/push_pull_worker.hpp"

#include <algorithm>
#include <utility>

#include "actors/protocol/slices.hpp"

namespace parasol {

using Phase = WorkerState::Phase;

void PushPullWorker::handle(Message& message, Context& context) {
  dispatch<Centre, Trained, Crash>(message, [&](auto& content) { on(content, context); });
}

void PushPullWorker::on(Centre& centre, Context& context) {
  // On a slow client's link, it may come after the answer for the next client.
  if (centre.generation < job()->state().generation) return;
  if (centre.generation != job()->state().generation) {
    on(Crash{.worker = id()}, context);
    job()->state().generation = centre.generation;
  }
  if (state().phase == Phase::training) return mutable_state().early.push_back(std::move(centre));
  if (state().phase != Phase::awaiting_start) return go_on(std::move(centre), context);

  Replica& replica = job()->state();
  if (!replica.pulled.defined()) mutable_state().idle_since = context.now() - centre.transfer;
  if (centre.buffers.defined() && (!replica.pulled.defined() || centre.client.id >= 0))
    replica.buffers = centre.buffers.clone();
  if (centre.client.id >= 0) {
    replica.client = {.id = centre.client.id, .round = centre.client.round};
    replica.compression_errors = centre.client.compression_errors;
  }
  mutable_state().transfer += centre.transfer;
  replica.borrowed = centre.borrowed;
  replica.cursor = centre.cursor;
  replica.step = centre.step;
  if (!centre.answers_commit) replica.delay = 0;
  take(std::move(centre));
  begin_window(context);
}

void PushPullWorker::take(Centre&& centre) {
  Replica& replica = job()->state();
  mutable_state().then_wait = centre.then_wait;
  replica.schedule_position = centre.samples;
  replica.live_workers = centre.live_workers;
  replica.pace = centre.pace;
  replica.cursor.quota = centre.cursor.quota;
  if (!centre.rest.empty()) centre.weights = joined(centre.slices(), job()->device());
  // At once if it can be, or every worker that waits for a thread would hold two centres.
  if (centre.weights.defined() && replica.delay == 0) replica.pulled = centre.weights;
  replica.answer = {.weights = std::move(centre.weights),
                    .cursor = {},
                    .version = centre.version,
                    .reply = std::move(centre.reply),
                    .store = std::move(centre.store),
                    .client = {.store = std::move(centre.client.store)}};
  replica.fresh_pull = true;
}

void PushPullWorker::go_on(Centre&& centre, Context& context) {
  Replica& replica = job()->state();
  // The timing tells of every wait as if it had come before the window.
  WindowTiming& timing = mutable_state().timing;
  const bool pulls_first = training().rule_info.exchange == Exchange::pull_then_commit;
  if (pulls_first) {
    mutable_state().transfer += centre.transfer;
  } else {
    const double gap = std::max(0.0, context.now() - state().idle_since);
    timing.start += gap;
    timing.transfer += std::min(gap, centre.transfer);
    timing.waiting += std::max(0.0, gap - centre.transfer);
    mutable_state().idle_since += gap;
  }
  take(std::move(centre));
  // The server's count does not yet hold this window.
  replica.schedule_position += replica.window_samples;
  replica.awaits_answer = false;
  if (state().phase == Phase::stopped && !replica.steps_done) {
    job()->resume_window();
    mutable_state().phase = Phase::training;
    return context.train(job());
  }
  to_device(replica, job()->device());
  job()->make_payload();
  push(context);
  if (pulls_first && !replica.cursor.exhausted() && !state().then_wait) begin_window(context);
}

void PushPullWorker::on(const Trained& trained, Context& context) {
  if (!is_current(trained)) return;
  const Replica& replica = job()->state();
  WindowTiming timing = close_window(trained);
  if (replica.steps_before_stop > 0) {
    const WindowTiming& before = state().timing;
    timing = {.start = timing.start - before.computing,
              .computing = timing.computing + before.computing,
              .slowed = timing.slowed + before.slowed,
              .waiting = timing.waiting + before.waiting,
              .transfer = timing.transfer + before.transfer};
  }
  mutable_state().timing = timing;
  if (replica.diverged()) return push(context);
  if (replica.awaits_answer) {
    mutable_state().phase = Phase::stopped;
    for (Centre& centre : std::exchange(mutable_state().early, {}))
      go_on(std::move(centre), context);
  } else if (training().rule_info.exchange == Exchange::commit_then_pull) {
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
  job()->begin_window();
  mutable_state().phase = Phase::training;
  context.train(job());
}

void PushPullWorker::push(Context& context) {
  Replica& replica = job()->state();
  Push message{.worker = id(),
               .commit = {std::exchange(replica.payload, {}), id()},
               .timing = {.start = context.now()},
               .rest = std::exchange(replica.rest, {}),
               .packed = std::exchange(replica.packed, {}),
               .generation = replica.generation,
               .packed_size = std::exchange(replica.packed_size, 0)};
  if (message.commit.last) return push_steps(std::move(message), context);
  mutable_state().phase = Phase::awaiting_pull;
  context.send(std::move(message));
}

void PushPullWorker::push_steps(Push&& message, Context& context) {
  Replica& replica = job()->state();
  message.timing = state().timing;
  message.commit.steps = std::ssize(replica.window_steps);
  message.commit.samples = replica.window_samples;
  message.commit.labels = replica.window_labels;
  message.steps = std::exchange(replica.window_steps, {});
  if (replica.buffers.defined()) message.buffers = replica.buffers.clone();
  if (replica.client.id >= 0) {
    message.client = replica.client;
    message.client.store = std::exchange(replica.store, {});
    message.client.compression_errors = std::exchange(replica.compression_errors, {});
  }
  replica.delay = message.commit.delay;
  // If only the server knows which data come next, the answer still waits for its step.
  const bool trains_on = replica.delay > 0 && !replica.cursor.exhausted() && !state().then_wait &&
                         replica.borrowed < 0;
  replica.awaits_answer = message.trains_on = trains_on;
  mutable_state().phase = Phase::awaiting_start;
  context.send(std::move(message));
  if (trains_on) begin_window(context);
}

}  // namespace parasol
