#include "actors/machines/peer_turn.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "actors/machines/settling.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/stepped.hpp"

namespace parasol {

PeerTurn::PeerTurn(const Training& training, PeerState& state, std::shared_ptr<WindowJob> job)
    : training_(training),
      state_(state),
      job_(std::move(job)),
      account_{.worker = job_->worker(), .number = ++state.inputs} {
  settle(state_, job_->device());
}

void PeerTurn::handle(const Centre& start, Context& context) {
  account_.cause = Account::by_server;
  state_.quota = start.cursor.quota;
  if (!state_.replica.defined()) {
    state_.replica = moved_to(start.weights, job_->device()).clone();
    training_.objective->displace_start(state_.replica, worker());
    account_.moved = true;
    if (start.buffers.defined()) job_->state().buffers = start.buffers.clone();
  }
  if (!state_.computing && !state_.gradient.defined()) begin_gradient();
  conclude(context);
}

void PeerTurn::handle(const WindowTiming& timing, Context& context) {
  account_.cause = Account::by_job;
  state_.computing = false;
  state_.timing = timing;
  if (job_->state().diverged()) {
    account_.steps = job_->state().window_steps;
    context.send(std::move(account_));
    return;
  }
  state_.gradient = moved_to(std::exchange(job_->state().payload, {}).tensor, job_->device());
  training_.peer->on_gradient(*this);
  conclude(context);
}

void PeerTurn::handle(const Mail& mail, Context& context) {
  account_.cause = mail.from;
  account_.cause_number = mail.number;
  learn_samples(mail.known_samples);
  settle(state_.parked.emplace_back(mail).letter.tensor, job_->device());
  conclude(context);
}

void PeerTurn::learn_samples(const std::vector<std::int64_t>& theirs) {
  auto& known = state_.known_samples;
  if (known.empty()) known.resize(theirs.size());
  for (std::size_t peer = 0; peer < theirs.size(); ++peer) {
    const std::int64_t more = std::max<std::int64_t>(theirs[peer] - known.at(peer), 0);
    known[peer] += more;
    state_.schedule_position += more;
  }
}

void PeerTurn::offer_parked() {
  if (!state_.replica.defined()) return;
  while (true) {
    std::set<int> refused;
    const auto accepted = std::ranges::find_if(state_.parked, [&](const Mail& mail) {
      return refused.insert(mail.from).second &&
             training_.peer->accepts(*this, mail.from, mail.letter);
    });
    if (accepted == state_.parked.end()) return;
    const Mail mail = std::move(*accepted);
    state_.parked.erase(accepted);
    training_.peer->on_letter(*this, mail.from, mail.letter);
  }
}

void PeerTurn::begin_gradient() {
  Replica& job = job_->state();
  job.cursor.quota = state_.quota;
  if (job.cursor.exhausted()) return;
  job.pulled = state_.replica;
  job.begin_window();
  state_.version_at_gradient = state_.version;
  state_.computing = begins_gradient_ = true;
}

void PeerTurn::conclude(Context& context) {
  offer_parked();
  if (account_.moved) {
    const auto fingerprint = kernels::fingerprint(state_.replica);
    account_.replica = state_.replica;
    account_.hash = fingerprint.hash;
    account_.finite = fingerprint.finite;
  }
  account_.effects = std::ssize(outbox_) + (begins_gradient_ ? 1 : 0);
  context.send(std::move(account_));
  for (Mail& mail : outbox_) context.send(std::move(mail));
  if (begins_gradient_) context.train(job_);
}

void PeerTurn::set_replica(Tensor weights) {
  if (!weights.defined() || weights.sizes() != state_.replica.sizes() ||
      weights.scalar_type() != state_.replica.scalar_type()) {
    throw std::invalid_argument("the peer's new replica differs from the old in shape or type");
  }
  state_.replica = weights.contiguous();
  ++state_.version;
  account_.moved = true;
}

void PeerTurn::optimizer_step(const Tensor& gradient) {
  if (training_.equal_pace) return optimizer_step(gradient, samples() * workers());
  state_.known_samples.resize(static_cast<std::size_t>(workers()));
  state_.known_samples[static_cast<std::size_t>(worker())] += samples();
  optimizer_step(gradient, samples());
}

void PeerTurn::optimizer_step(const Tensor& gradient, std::int64_t samples) {
  before_step_ = state_.replica;
  step_lr_ = lr();
  set_replica(stepped(*training_.optimizer, state_.replica, gradient, step_lr_, state_.optimizer));
  state_.schedule_position += samples;
}

std::int64_t PeerTurn::samples() const {
  return state_.gradient.defined() ? job_->state().window_samples : 0;
}

double PeerTurn::labels() const {
  return state_.gradient.defined() ? job_->state().window_labels : 0;
}

void PeerTurn::end_step() {
  if (!state_.gradient.defined()) throw std::logic_error("end_step() needs a gradient in hand");
  Replica& job = job_->state();
  // The peer's own step is no staleness.
  const bool has_stepped = before_step_.defined();
  account_.version = state_.version - (has_stepped ? 1 : 0);
  account_.commit.worker = worker();
  account_.commit.steps = 1;
  account_.commit.samples = job.window_samples;
  account_.commit.staleness = account_.version - state_.version_at_gradient;
  account_.distance = kernels::distance(moved_to(job.pulled, job_->device()),
                                        has_stepped ? before_step_ : state_.replica);
  account_.norm = kernels::norm(std::exchange(state_.gradient, {}));
  account_.bytes = std::exchange(state_.bytes_sent, 0);
  account_.timing = state_.timing;
  if (job.buffers.defined()) account_.buffers = job.buffers.clone();
  account_.steps = std::exchange(job.window_steps, {});
  account_.steps.back().lr = has_stepped ? step_lr_ : lr();
  if (training_.planar()) account_.steps.back().set_position(state_.replica);
  ++state_.steps;
  begin_gradient();
}

void PeerTurn::send(int to, Letter letter) {
  if (to < 0 || to >= workers() || to == worker()) {
    throw std::invalid_argument(fmt::format("the peer sends to {}, which is no other worker", to));
  }
  Mail& mail = outbox_.emplace_back(Mail{.worker = to,
                                         .from = worker(),
                                         .number = account_.number,
                                         .letter = std::move(letter),
                                         .known_samples = state_.known_samples});
  state_.bytes_sent += mail.bytes();
}

double PeerTurn::number(std::string_view name) const {
  const auto found = state_.numbers.find(name);
  return found == state_.numbers.end() ? 0 : found->second;
}

RandomStream PeerTurn::random() const {
  return RandomStream(training_.batches.seed, worker(), Purpose::rule).branch(state_.steps);
}

}  // namespace parasol
