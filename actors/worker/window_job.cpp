#include "actors/worker/window_job.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "actors/protocol/slices.hpp"
#include "optimizers/devices/own_stream.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {

WindowJob::WindowJob(const Training& training, int worker, Replica state)
    : training_(training), worker_(worker), state_(std::move(state)) {}

std::vector<std::int64_t> WindowJob::planned_batches() const {
  std::vector<std::int64_t> sizes;
  Cursor cursor = state_.cursor;
  for (cursor.position -= state_.window_samples;
       !cursor.exhausted() && std::ssize(sizes) < training_.window;
       cursor.position += sizes.back()) {
    sizes.push_back(training_.batches.next_size(part(), cursor));
  }
  return sizes;
}

void WindowJob::work(const std::function<bool()>& go_on) {
  try {
    to_device(state_, device());
    const OwnStream stream(device());
    const bool on_gpu = !device().is_cpu();
    if (on_gpu) for_each_tensor(state_, [&](const Tensor& tensor) { stream.borrow(tensor); });
    while (!done()) {
      take_step();
      if (!go_on()) break;
    }
    read_back_scores();
    if (on_gpu) for_each_tensor(state_, [&](const Tensor& tensor) { stream.hand_over(tensor); });
    stream.finish();
  } catch (...) {
    state_.error = describe_current_exception();
    state_.exception = std::current_exception();
    state_.window_done = true;
  }
}

void WindowJob::take_step() {
  if (!state_.weights.defined()) {
    state_.weights = state_.pulled.clone();
    if (state_.step == 0) training_.objective->displace_start(state_.weights, worker_);
  } else if (state_.fresh_pull) {
    training_.rule->on_pull(*this);
  }
  state_.fresh_pull = false;
  if (training_.reset_optimizer && steps() == 0) state_.optimizer = {};

  const StepRecord record = ask_rule_to_step();
  const std::optional<double> labels = step_->score.labels;
  const bool ended_early = std::exchange(step_, std::nullopt)->ends_window;

  const std::int64_t samples = training_.batches.next_size(part(), state_.cursor);
  state_.window_steps.push_back(record);
  state_.window_samples += samples;
  state_.window_labels += labels.value_or(samples);
  state_.cursor.position += samples;
  const double pace = state_.pace > 0 ? state_.pace : state_.live_workers;
  state_.schedule_position += std::llround(static_cast<double>(samples) * pace);
  ++state_.step;

  state_.window_done =
      ended_early || state_.diverged() || state_.cursor.exhausted() || steps() == training_.window;
  // Each unread score holds a little of the GPU's memory.
  constexpr std::size_t most_unread = 1024;
  if (state_.window_done || unread_scores_.size() == most_unread) read_back_scores();
  if (state_.window_done && !state_.diverged() &&
      training_.rule_info.exchange == Exchange::commit_then_pull) {
    make_payload();
  }
}

StepRecord WindowJob::ask_rule_to_step() {
  const auto& step = step_.emplace(
      StepInProgress{.batch = {.worker = worker_,
                               .step = state_.step,
                               .examples = training_.batches.next_examples(part(), state_.cursor),
                               .buffers = state_.buffers}});
  training_.rule->step(*this);
  if (step.gradients != training_.rule_info.gradients_per_step) {
    throw std::logic_error(
        fmt::format("the rule took {} gradients in a step: set its "
                    "gradients_per_step, which is {}",
                    step.gradients, training_.rule_info.gradients_per_step));
  }
  if (step.score.on_card.defined()) unread_scores_.push_back(step.score.on_card);
  StepRecord record{.loss = step.score.loss, .accuracy = step.score.accuracy, .lr = lr()};
  if (training_.planar()) record.set_position(state_.weights);
  return record;
}

void WindowJob::read_back_scores() {
  if (unread_scores_.empty()) return;
  auto& records = state_.window_steps;
  auto record = records.end() - std::ssize(unread_scores_);
  for (const Score& score : read_scores(std::exchange(unread_scores_, {}))) {
    record->loss = score.loss;
    record->accuracy = score.accuracy;
    ++record;
    if (std::isfinite(score.loss)) continue;
    // The GPU has gone on past this step. The log ends with it, as on the CPU.
    records.erase(record, records.end());
    state_.window_done = true;
    return;
  }
}

void WindowJob::make_payload() {
  Payload payload = training_.rule->commit(*this);
  if (!payload.tensor.defined()) throw std::logic_error("the rule's commit has no tensor");
  if (payload.tensor.is_alias_of(state_.weights)) {
    throw std::logic_error("the rule committed the replica itself: commit a clone()");
  }
  if (training_.servers == 1 && !training_.compressor) {
    state_.payload = std::move(payload);
    return;
  }
  const RandomStream random(training_.batches.seed, worker_, Purpose::compression);
  EncodedCommit encoded = encode_commit(training_, std::move(payload), state_.pulled,
                                        state_.compression_errors, random.branch(state_.step));
  state_.payload = std::move(encoded.slices.front());
  state_.rest.assign(encoded.slices.begin() + 1, encoded.slices.end());
  state_.packed = std::move(encoded.packed);
}

RandomStream WindowJob::random() const {
  return RandomStream(training_.batches.seed, worker_, Purpose::rule).branch(state_.step);
}

double WindowJob::lr() const {
  const bool after_window = !step_ && !state_.window_steps.empty();
  return after_window ? state_.window_steps.back().lr
                      : training_.schedule.at(state_.schedule_position);
}

Tensor WindowJob::gradient(const Tensor& weights) {
  if (!step_) throw std::logic_error("the rule asked for a gradient outside step()");
  Tensor result = kernels::blank_like(state_.weights);
  count_gradient(training_.objective->gradient(weights, step_->batch, result));
  if (training_.weight_decay > 0) {
    const auto unused = training_.optimizer->unused_in(result, 0);
    kernels::add_scaled(result, weights, training_.weight_decay);
    for (const WeightRange& range : unused) range.of(result).zero_();
  }
  return result;
}

void WindowJob::count_gradient(const Score& score) {
  if (step_->gradients++ > 0) return;
  step_->score = score;
  // A batch counts once in the model's statistics.
  if (state_.buffers.defined()) step_->batch.buffers = state_.buffers.clone();
}

void WindowJob::descend() {
  const Objective& objective = *training_.objective;
  if (!step_ || !state_.weights.is_cpu() || !objective.gives_pieces() ||
      !training_.optimizer->takes_pieces()) {
    return WorkerHost::descend();
  }
  const GradientPieces pieces = [&](kernels::Consumer& optimizer) {
    count_gradient(objective.gradient_in_pieces(state_.weights, step_->batch, optimizer));
  };
  training_.optimizer->step(state_.weights, pieces, lr(), state_.optimizer);
}

void WindowJob::optimizer_step(const Tensor& gradient) {
  training_.optimizer->step(state_.weights, gradient, lr(), state_.optimizer);
}

void WindowJob::end_window() {
  if (!step_ || !training_.rule->may_end_windows()) {
    throw std::logic_error("end_window() belongs in step(), of a rule that may_end_windows()");
  }
  step_->ends_window = true;
}

}  // namespace parasol
