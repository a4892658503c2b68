#include "actors/worker/window_job.hpp"

#include <algorithm>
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

void WindowJob::begin_window() {
  state_.begin_window();
  state_.window = training_.rule->window(*this);
  if (state_.window < 1) throw std::logic_error("the rule's window() must be at least one step");
}

void WindowJob::resume_window() {
  state_.steps_before_stop = steps();
  state_.window_timing = {};
  state_.window_done = false;
  // The others have gone on too.
  const double pace = state_.pace > 0 ? state_.pace : state_.live_workers;
  state_.schedule_position += std::llround(static_cast<double>(state_.window_samples) * (pace - 1));
}

std::int64_t WindowJob::last_step() const {
  return state_.awaits_answer ? std::min(state_.delay, length()) : length();
}

std::vector<std::int64_t> WindowJob::planned_batches() const {
  std::vector<std::int64_t> sizes;
  Cursor cursor = state_.cursor;
  for (cursor.position -= state_.window_samples;
       !cursor.exhausted() && std::ssize(sizes) < last_step(); cursor.position += sizes.back()) {
    sizes.push_back(training_.batches.next_size(part(), cursor));
  }
  sizes.erase(sizes.begin(), sizes.begin() + state_.steps_before_stop);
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

void WindowJob::take_in_answer() {
  state_.fresh_pull = false;
  const Centre answer = std::exchange(state_.answer, {});
  state_.version = answer.version;
  if (answer.weights.defined()) state_.pulled = answer.weights;
  for (const TensorStore* store : {&answer.client.store, &answer.store}) {
    for (const auto& [name, tensor] : *store) state_.store[name] = tensor.clone();
  }
  if (client() >= 0) {
    // Nothing of the last client may reach this one, whatever the rule makes of a pull.
    state_.weights = kernels::blank_like(state_.pulled);
    kernels::copy(state_.weights, state_.pulled);
    training_.rule->on_pull(*this);
  } else if (!state_.weights.defined()) {
    state_.weights = kernels::blank_like(state_.pulled);
    kernels::copy(state_.weights, state_.pulled.contiguous());
    if (state_.step == 0) training_.objective->displace_start(state_.weights, worker_);
  } else if (answer.reply.tensor.defined()) {
    training_.rule->on_reply(*this, answer.reply);
  } else if (!state_.steps_done || training_.rule_info.exchange == Exchange::commit_then_pull) {
    training_.rule->on_pull(*this);
  }
}

void WindowJob::take_step() {
  if (state_.fresh_pull && steps() >= state_.delay) take_in_answer();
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

  state_.steps_done =
      ended_early || state_.diverged() || state_.cursor.exhausted() || steps() == length();
  state_.window_done = state_.steps_done || steps() == last_step();
  // Each unread score holds a little of the GPU's memory.
  constexpr std::size_t most_unread = 1024;
  if (state_.window_done || unread_scores_.size() == most_unread) read_back_scores();
  if (state_.window_done && !state_.diverged() && !state_.awaits_answer &&
      training_.rule_info.exchange == Exchange::commit_then_pull) {
    make_payload();
    // The next worker on this thread then takes over memory that is in cache.
    if (training_.rule->pull_replaces_replica && state_.payload.last && state_.payload.delay == 0)
      state_.weights = Tensor();
  }
}

StepRecord WindowJob::ask_rule_to_step() {
  const Replica::StepKey key = state_.window_key(worker_);
  const auto& step =
      step_.emplace(StepInProgress{.batch = {.worker = key.node,
                                             .step = key.step + steps(),
                                             .examples = training_.batches.next_examples(
                                                 part(), state_.cursor, state_.client.round),
                                             .buffers = state_.buffers}});
  const bool is_faulty = training_.robustness.is_faulty(worker_);
  if (is_faulty) step_->batch.flip_labels = training_.robustness.flip_labels;
  training_.rule->step(*this);
  if (step.gradients != training_.rule_info.gradients_per_step) {
    throw std::logic_error(
        fmt::format("the rule took {} gradients in a step: set its "
                    "gradients_per_step, which is {}",
                    step.gradients, training_.rule_info.gradients_per_step));
  }
  // Its loss is not logged, and must not end the run.
  if (is_faulty) return {.lr = lr()};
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

void WindowJob::check_commit(const Payload& payload) const {
  if (!payload.tensor.defined()) throw std::logic_error("the rule's commit has no tensor");
  if (payload.tensor.is_alias_of(state_.weights)) {
    throw std::logic_error("the rule committed the replica itself: commit a clone()");
  }
  if (payload.delay < 0 || (payload.delay > 0 && !payload.last))
    throw std::logic_error("only a window's last commit can have a delay, of 0 steps or more");
  if (client() >= 0 && (payload.delay > 0 || !payload.last))
    throw std::logic_error("a client has one commit, without a delay: remove takes_clients");
  if (training_.rule_info.exchange == Exchange::pull_then_commit &&
      (payload.delay > 0 || !payload.last)) {
    throw std::logic_error("a rule that pulls before it commits has one commit, without a delay");
  }
}

void WindowJob::make_payload() {
  state_.steps_done = true;
  if (state_.fresh_pull) take_in_answer();
  Payload payload = training_.rule->commit(*this);
  check_commit(payload);
  const bool tracked = training_.rule_info.compression_use == CompressionUse::tracked;
  // A peer's gradient does not travel.
  if (training_.peer || (training_.servers == 1 && !training_.compressor && !tracked)) {
    state_.payload = std::move(payload);
    return;
  }
  // Two commits of one window are told apart by their tags.
  RandomStream random =
      RandomStream(training_.batches.seed, worker_, Purpose::compression).branch(state_.step);
  if (payload.tag != 0) random = random.branch(-payload.tag);
  EncodedCommit encoded =
      encode_commit(training_, payload, state_.pulled, state_.compression_errors, random);
  state_.payload = std::move(encoded.slices.front());
  state_.rest.assign(encoded.slices.begin() + 1, encoded.slices.end());
  state_.packed = std::move(encoded.packed);
  state_.packed_size = encoded.packed_size;
  payload.tensor = std::move(encoded.arriving);
  if (tracked) training_.rule->on_sent(*this, payload);
}

void WindowJob::set_pulled(Tensor weights) {
  if (!weights.defined() || weights.sizes() != state_.pulled.sizes() ||
      weights.scalar_type() != state_.pulled.scalar_type() || weights.is_alias_of(state_.weights)) {
    throw std::invalid_argument("set_pulled() takes a new tensor like the centre");
  }
  state_.pulled = weights.contiguous();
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
  if (!step_ || !state_.weights.is_cpu() || !training_.optimizer->takes_pieces())
    return WorkerHost::descend();
  const auto give = training_.objective->gradient_in_pieces(state_.weights, step_->batch);
  if (!give) return WorkerHost::descend();
  const GradientPieces pieces = [&](kernels::Consumer& step) { count_gradient(give(step)); };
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
