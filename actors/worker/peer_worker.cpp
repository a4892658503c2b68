#include "actors/worker/peer_worker.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include "optimizers/compression/contraction.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/stepped.hpp"

namespace parasol {

void PeerWorker::handle(Message& message, Context& context) {
  effects_ = {.event = {.worker = id(), .number = ++peer().inputs}};
  to_device(peer(), job()->device());
  dispatch<PeerStart, Trained, PeerMessage>(message,
                                            [&](const auto& content) { on(content, context); });
  effects_.before_step.reset();
}

void PeerWorker::on(const PeerStart& start, Context& context) {
  effects_.event.cause = PeerEvent::by_server;
  peer().quota = start.quota;
  peer().length = start.length;
  if (start.weights.defined()) {
    mutable_state().idle_since = context.now();
    mutable_state().transfer = 0;
    const bool is_first = !peer().replica.defined();
    peer().replica = moved_to(start.weights, job()->device()).clone();
    if (is_first) training().objective->displace_start(peer().replica, worker());
    effects_.event.moved = true;
    peer().buffers = start.buffers;
  }
  if (!std::exchange(peer().absent, start.absent) && start.absent) crash();
  if (!peer().computing && !peer().gradient.defined()) begin_gradient();
  conclude(context);
}

void PeerWorker::crash() {
  ++peer().crashes;
  peer().store.clear();
  peer().optimizer = {};
  peer().job_is_void = peer().computing;
  if (!peer().computing) drop_window();
  rule_.on_crash(*this);
}

void PeerWorker::drop_window() {
  // It will take those batches again.
  Replica& computed = job()->state();
  computed.cursor.position -=
      std::exchange(peer().local_samples, 0) + std::exchange(computed.window_samples, 0);
  computed.step -= std::ssize(peer().local_steps) + std::ssize(computed.window_steps);
  computed.window_steps.clear();
  computed.payload = {};
  peer().local_steps.clear();
  peer().local_labels = 0;
  peer().gradient.reset();
}

void PeerWorker::on(const Trained& trained, Context& context) {
  effects_.event.cause = PeerEvent::by_job;
  peer().computing = false;
  if (std::exchange(peer().job_is_void, false)) {
    drop_window();
    begin_gradient();
    return conclude(context);
  }
  time_step(trained);
  Replica& computed = job()->state();
  if (computed.diverged()) {
    effects_.event.steps = std::exchange(peer().local_steps, {});
    effects_.event.steps.push_back(computed.window_steps.back());
    context.send(std::move(effects_.event));
    return;
  }
  peer().step_lr = -1;
  peer().gradient = moved_to(std::exchange(computed.payload, {}).tensor, job()->device());
  if (std::ssize(peer().local_steps) + 1 < training().window && !computed.cursor.exhausted()) {
    rule_.local_step(*this);
    count_step();
    begin_gradient();
  } else {
    rule_.on_gradient(*this);
  }
  conclude(context);
}

void PeerWorker::time_step(const Trained& trained) {
  // Messages also travel while a peer computes, and only the gap between steps counts.
  const double gap = std::max(0.0, trained.timing.start - state().idle_since);
  mutable_state().transfer = std::min(state().transfer, gap);
  const WindowTiming step = close_window(trained);
  WindowTiming& window = peer().timing;
  if (peer().local_steps.empty()) {
    window = step;
  } else {
    window.computing = step.start + step.computing - window.start;
    window.slowed += step.slowed;
  }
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

std::int64_t PeerWorker::samples_of_all() const {
  const BatchPlan& batches = training().batches;
  std::int64_t samples = 0;
  for (int each = 0; each < workers(); ++each)
    samples += std::min(batches.samples_in(each, peer().steps), batches.quota(each, peer().length));
  return samples;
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
  if (computed.cursor.exhausted() || !present()) return;
  if (peer().buffers.defined()) computed.buffers = std::exchange(peer().buffers, {}).clone();
  // The job only reads it.
  computed.weights = computed.pulled = peer().replica;
  computed.begin_window();
  computed.window = 1;
  peer().version_at_gradient = peer().version;
  peer().computing = effects_.begins_gradient = true;
}

void PeerWorker::conclude(Context& context) {
  offer_parked();
  if (!computing() && !peer().gradient.defined())
    effects_.event.bytes += std::exchange(peer().bytes_sent, 0);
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
  if (rule_.synchronous() && !training().has_absences) {
    // Neighbours' news would be older the further it has come, and depend on timing.
    if (peer().gradient.defined()) peer().schedule_position = samples_of_all();
    return optimizer_step(gradient, 0);
  }
  peer().known_samples.resize(static_cast<std::size_t>(workers()));
  peer().known_samples[static_cast<std::size_t>(worker())] += samples();
  optimizer_step(gradient, samples());
}

void PeerWorker::optimizer_step(const Tensor& gradient, std::int64_t samples) {
  effects_.before_step = peer().replica;
  peer().step_lr = lr();
  set_replica(
      stepped(*training().optimizer, peer().replica, gradient, peer().step_lr, peer().optimizer));
  peer().schedule_position += samples;
}

std::int64_t PeerWorker::samples() const {
  return peer().gradient.defined() ? job()->state().window_samples : 0;
}

double PeerWorker::labels() const {
  return peer().gradient.defined() ? job()->state().window_labels : 0;
}

void PeerWorker::count_step() {
  Replica& computed = job()->state();
  StepRecord& step = peer().local_steps.emplace_back(computed.window_steps.back());
  computed.window_steps.clear();
  step.lr = peer().step_lr >= 0 ? peer().step_lr : lr();
  if (training().planar()) step.set_position(peer().replica);
  peer().local_samples += std::exchange(computed.window_samples, 0);
  peer().local_labels += computed.window_labels;
  peer().gradient.reset();
  ++peer().steps;
}

void PeerWorker::end_step() {
  if (!peer().gradient.defined()) throw std::logic_error("end_step() needs a gradient in hand");
  const Replica& computed = job()->state();
  PeerEvent& event = effects_.event;
  // The peer's own step is no staleness.
  const bool has_stepped = effects_.before_step.defined();
  event.version =
      rule_.synchronous() ? peer().version_at_gradient : peer().version - (has_stepped ? 1 : 0);
  if (!rule_.synchronous())
    event.distance = kernels::distance(moved_to(computed.pulled, job()->device()),
                                       has_stepped ? effects_.before_step : peer().replica);
  event.norm = kernels::norm(peer().gradient);
  count_step();
  event.steps = std::exchange(peer().local_steps, {});
  event.commit.worker = worker();
  event.commit.steps = std::ssize(event.steps);
  event.commit.samples = std::exchange(peer().local_samples, 0);
  event.commit.labels = std::exchange(peer().local_labels, 0);
  event.commit.staleness = event.version - peer().version_at_gradient;
  event.bytes = std::exchange(peer().bytes_sent, 0);
  event.timing = peer().timing;
  if (computed.buffers.defined()) event.buffers = computed.buffers.clone();
  begin_gradient();
}

Tensor PeerWorker::pack(const Tensor& values, const RandomStream& random) const {
  if (values.sizes() != replica().sizes() || values.scalar_type() != replica().scalar_type())
    throw std::invalid_argument("pack() takes a tensor like the replica");
  Tensor flat = values.contiguous();
  // Compression could hide a divergence, so such a tensor travels as it is.
  if (!training().compressor || !kernels::fingerprint(flat).finite) return flat;
  return training().compressor->pack(on_host(flat), random);
}

Tensor PeerWorker::unpack(const Tensor& packed) const {
  const auto& compressor = training().compressor;
  if (!compressor || packed.scalar_type() == replica().scalar_type()) return packed;
  const Tensor like =
      replica().is_cpu() ? replica() : at::empty(replica().sizes(), replica().scalar_type());
  return moved_to(unpack_shrunk(*compressor, on_host(packed), like), job()->device());
}

void PeerWorker::send(int to, Letter letter) {
  if (to < 0 || to >= workers() || to == worker()) {
    throw std::invalid_argument(fmt::format("the peer sends to {}, which is no other worker", to));
  }
  if (!present() && letter.tensor.defined())
    throw std::logic_error("a peer that has crashed cannot send a tensor: ask present() first");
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
