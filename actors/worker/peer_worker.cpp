#include "actors/worker/peer_worker.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/stepped.hpp"

namespace parasol {

void PeerWorker::handle(const Message& message, Context& context) {
  effects_ = {.event = {.worker = id(), .number = ++peer().inputs}};
  to_device(peer(), job()->device());
  dispatch<PeerStart, Trained, PeerMessage>(message,
                                            [&](const auto& content) { on(content, context); });
  effects_.before_step.reset();
}

void PeerWorker::on(const PeerStart& start, Context& context) {
  effects_.event.cause = PeerEvent::by_server;
  peer().quota = start.quota;
  if (!peer().replica.defined()) {
    mutable_state().idle_since = context.now();
    peer().replica = moved_to(start.weights, job()->device()).clone();
    training().objective->displace_start(peer().replica, worker());
    effects_.event.moved = true;
    if (start.buffers.defined()) job()->state().buffers = start.buffers.clone();
  }
  if (!peer().computing && !peer().gradient.defined()) begin_gradient();
  conclude(context);
}

void PeerWorker::on(const Trained& trained, Context& context) {
  // Messages also travel while a peer computes, and only the gap between steps counts.
  const double gap = std::max(0.0, trained.timing.start - state().idle_since);
  mutable_state().transfer = std::min(state().transfer, gap);
  peer().timing = close_window(trained);
  effects_.event.cause = PeerEvent::by_job;
  peer().computing = false;
  if (job()->state().diverged()) {
    effects_.event.steps = job()->state().window_steps;
    context.send(std::move(effects_.event));
    return;
  }
  peer().gradient = moved_to(std::exchange(job()->state().payload, {}).tensor, job()->device());
  rule_.on_gradient(*this);
  conclude(context);
}

void PeerWorker::on(const PeerMessage& message, Context& context) {
  mutable_state().transfer += message.transfer;
  effects_.event.cause = message.from;
  effects_.event.cause_number = message.number;
  learn_samples(message.known_samples);
  to_device(peer().parked.emplace_back(message).letter.tensor, job()->device());
  conclude(context);
}

void PeerWorker::learn_samples(const std::vector<std::int64_t>& theirs) {
  auto& known = peer().known_samples;
  if (known.empty()) known.resize(theirs.size());
  for (std::size_t id = 0; id < theirs.size(); ++id) {
    const std::int64_t more = std::max<std::int64_t>(theirs[id] - known.at(id), 0);
    known[id] += more;
    peer().schedule_position += more;
  }
}

void PeerWorker::offer_parked() {
  if (!peer().replica.defined()) return;
  while (true) {
    std::set<int> refused;
    const auto accepted = std::ranges::find_if(peer().parked, [&](const PeerMessage& message) {
      return refused.insert(message.from).second &&
             rule_.accepts(*this, message.from, message.letter);
    });
    if (accepted == peer().parked.end()) return;
    const PeerMessage message = std::move(*accepted);
    peer().parked.erase(accepted);
    rule_.on_letter(*this, message.from, message.letter);
  }
}

void PeerWorker::begin_gradient() {
  Replica& computed = job()->state();
  computed.cursor.quota = peer().quota;
  if (computed.cursor.exhausted()) return;
  // The job only reads it.
  computed.weights = computed.pulled = peer().replica;
  computed.begin_window();
  peer().version_at_gradient = peer().version;
  peer().computing = effects_.begins_gradient = true;
}

void PeerWorker::conclude(Context& context) {
  offer_parked();
  if (effects_.event.moved) {
    const auto fingerprint = kernels::fingerprint(peer().replica);
    effects_.event.replica = peer().replica;
    effects_.event.hash = fingerprint.hash;
    effects_.event.finite = fingerprint.finite;
  }
  effects_.event.effects = std::ssize(effects_.outbox) + (effects_.begins_gradient ? 1 : 0);
  context.send(std::move(effects_.event));
  for (PeerMessage& message : effects_.outbox) context.send(std::move(message));
  if (effects_.begins_gradient) context.train(job());
}

void PeerWorker::set_replica(Tensor weights) {
  if (!weights.defined() || weights.sizes() != peer().replica.sizes() ||
      weights.scalar_type() != peer().replica.scalar_type()) {
    throw std::invalid_argument("the peer's new replica differs from the old in shape or type");
  }
  peer().replica = weights.contiguous();
  ++peer().version;
  effects_.event.moved = true;
}

void PeerWorker::optimizer_step(const Tensor& gradient) {
  if (training().equal_pace) return optimizer_step(gradient, samples() * workers());
  peer().known_samples.resize(static_cast<std::size_t>(workers()));
  peer().known_samples[static_cast<std::size_t>(worker())] += samples();
  optimizer_step(gradient, samples());
}

void PeerWorker::optimizer_step(const Tensor& gradient, std::int64_t samples) {
  effects_.before_step = peer().replica;
  effects_.step_lr = lr();
  set_replica(
      stepped(*training().optimizer, peer().replica, gradient, effects_.step_lr, peer().optimizer));
  peer().schedule_position += samples;
}

std::int64_t PeerWorker::samples() const {
  return peer().gradient.defined() ? job()->state().window_samples : 0;
}

double PeerWorker::labels() const {
  return peer().gradient.defined() ? job()->state().window_labels : 0;
}

void PeerWorker::end_step() {
  if (!peer().gradient.defined()) throw std::logic_error("end_step() needs a gradient in hand");
  Replica& computed = job()->state();
  // The peer's own step is no staleness.
  const bool has_stepped = effects_.before_step.defined();
  effects_.event.version =
      rule_.synchronous() ? peer().version_at_gradient : peer().version - (has_stepped ? 1 : 0);
  effects_.event.commit.worker = worker();
  effects_.event.commit.steps = 1;
  effects_.event.commit.samples = computed.window_samples;
  effects_.event.commit.labels = computed.window_labels;
  effects_.event.commit.staleness = effects_.event.version - peer().version_at_gradient;
  effects_.event.distance = kernels::distance(moved_to(computed.pulled, job()->device()),
                                              has_stepped ? effects_.before_step : peer().replica);
  effects_.event.norm = kernels::norm(std::exchange(peer().gradient, {}));
  effects_.event.bytes = std::exchange(peer().bytes_sent, 0);
  effects_.event.timing = peer().timing;
  if (computed.buffers.defined()) effects_.event.buffers = computed.buffers.clone();
  effects_.event.steps = std::exchange(computed.window_steps, {});
  effects_.event.steps.back().lr = has_stepped ? effects_.step_lr : lr();
  if (training().planar()) effects_.event.steps.back().set_position(peer().replica);
  ++peer().steps;
  begin_gradient();
}

void PeerWorker::send(int to, Letter letter) {
  if (to < 0 || to >= workers() || to == worker()) {
    throw std::invalid_argument(fmt::format("the peer sends to {}, which is no other worker", to));
  }
  PeerMessage& message =
      effects_.outbox.emplace_back(PeerMessage{.worker = to,
                                               .from = worker(),
                                               .number = effects_.event.number,
                                               .letter = std::move(letter),
                                               .known_samples = peer().known_samples});
  peer().bytes_sent += message.bytes();
}

double PeerWorker::number(std::string_view name) const {
  const auto found = peer().numbers.find(name);
  return found == peer().numbers.end() ? 0 : found->second;
}

RandomStream PeerWorker::random() const {
  return RandomStream(training().batches.seed, worker(), Purpose::rule).branch(peer().steps);
}

}  // namespace parasol
