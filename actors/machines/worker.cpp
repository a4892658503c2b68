#include "actors/machines/worker.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "actors/machines/settling.hpp"
#include "actors/machines/slices.hpp"

namespace parasol {

using Phase = WorkerState::Phase;

Worker::Worker(const Training& training, int id, WorkerState state, Replica replica)
    : training_(&training),
      id_(id),
      state_(std::move(state)),
      job_(std::make_shared<WindowJob>(training, id, std::move(replica))) {}

void Worker::handle(const Centre& centre, Context& context) {
  if (training_->peer) {
    if (!state_.peer.replica.defined()) state_.idle_since = context.now();
    return peer_turn().handle(centre, context);
  }
  if (centre.life != job_->state().life) {
    handle(Crash{.worker = id_}, context);
    job_->state().life = centre.life;
  }
  Replica& replica = job_->state();
  if (!replica.pulled.defined()) {
    state_.idle_since = context.now() - centre.transfer;
    if (centre.buffers.defined()) replica.buffers = centre.buffers.clone();
  }
  state_.transfer += centre.transfer;
  replica.pulled = centre.rest.empty() ? centre.weights : joined(centre.slices(), job_->device());
  replica.schedule_position = centre.samples;
  replica.live_workers = centre.live_workers;
  replica.pace = centre.pace;
  replica.cursor.quota = centre.cursor.quota;

  if (state_.phase == Phase::awaiting_pull) {
    // The server's count does not yet hold the window that is about to be committed.
    replica.schedule_position += replica.window_samples;
    settle(replica, job_->device());
    job_->make_payload();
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

void Worker::handle(const Trained& trained, Context& context) {
  if (!is_current(trained)) return;
  Replica& replica = job_->state();
  if (!replica.error.empty()) {
    throw std::runtime_error(fmt::format("at step {}: {}", replica.step, replica.error));
  }
  const std::size_t timed = std::min(trained.step_times.size(), replica.window_steps.size());
  for (std::size_t i = 0; i < timed; ++i) replica.window_steps[i].time = trained.step_times[i];

  WindowTiming& timing = state_.timing = trained.timing;
  const double gap = std::max(0.0, timing.start - state_.idle_since);
  timing.transfer = std::exchange(state_.transfer, 0);
  // A peer's letters also travel while it computes.
  if (training_->peer) timing.transfer = std::min(timing.transfer, gap);
  timing.waiting = std::max(0.0, gap - timing.transfer);
  state_.idle_since = timing.start + timing.computing;

  if (training_->peer) {
    peer_turn().handle(timing, context);
  } else if (replica.diverged() || training_->rule_info.exchange == Exchange::commit_then_pull) {
    push(context);
  } else {
    state_.phase = Phase::awaiting_pull;
    context.send(Pull{.worker = id_, .life = replica.life});
  }
}

void Worker::handle(const Mail& mail, Context& context) {
  state_.transfer += mail.transfer;
  peer_turn().handle(mail, context);
}

void Worker::handle(const Crash& /*crash*/, Context& /*context*/) {
  // The job may still be on a compute thread. It keeps the old replica, which nobody will read.
  job_->cancel();
  *this = Worker(*training_, id_);
}

void Worker::begin_window(Context& context) {
  job_->state().begin_window();
  state_.phase = Phase::training;
  context.train(job_);
}

void Worker::push(Context& context) {
  Replica& replica = job_->state();
  Push message{.worker = id_,
               .timing = state_.timing,
               .rest = std::exchange(replica.rest, {}),
               .packed = std::exchange(replica.packed, {}),
               .life = replica.life};
  static_cast<Payload&>(message.commit) = std::exchange(replica.payload, {});
  message.commit.worker = id_;
  message.commit.steps = std::ssize(replica.window_steps);
  message.commit.samples = replica.window_samples;
  message.commit.labels = replica.window_labels;
  message.steps = std::exchange(replica.window_steps, {});
  if (replica.buffers.defined()) message.buffers = replica.buffers.clone();
  state_.phase = Phase::awaiting_start;
  context.send(std::move(message));
}

}  // namespace parasol
