#include "actors/server/shard.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "actors/protocol/slices.hpp"
#include "actors/server/assignment.hpp"
#include "actors/server/pace.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {

Shard::Shard(const Training& training, int index, ServerState state)
    : training_(&training), rule_(training.rule.get()), index_(index), state_(std::move(state)) {
  to_device(state_, training.devices.of_server());
  state_.optimizer.offset = state_.outer.offset = slice_start(training, index);
}

ShardAck Shard::follow(const ShardCommand& command, const Push* push,
                       std::vector<Centre>& answers) {
  ack_ = {.shard = index_};
  ack_.commit.metrics.assign(training_->rule_info.metrics.size(), std::nan(""));
  answers_ = &answers;
  const bool is_idle = command.kind == Input::due && (command.time == state_.progress.time ||
                                                      live_workers() <= std::ssize(state_.parked));
  state_.idle_dues = is_idle ? state_.idle_dues + 1 : 0;
  state_.progress.time = command.time;
  const std::int64_t version_before = version();

  const std::size_t answered = answers.size();
  took_commits_ = false;
  carry_out(command, push);
  if (answers.size() > answered) set_deadline();
  set_paces(*training_, state_, std::span(answers).subspan(answered));

  state_.settled_samples = state_.progress.samples - state_.held_samples;
  if (version() != version_before) {
    const bool known = measured_ && measured_->next.is_same(state_.centre);
    const auto fingerprint = known ? measured_->fingerprint : kernels::fingerprint(state_.centre);
    state_.hash = fingerprint.hash;
    ack_.finite = fingerprint.finite;
  }
  measured_.reset();
  ack_.version = version();
  ack_.hash = state_.hash;
  return std::move(ack_);
}

ModelState Shard::model() const {
  return {.weights = state_.centre, .buffers = state_.buffers, .members = rule_->members(*this)};
}

void Shard::carry_out(const ShardCommand& command, const Push* push) {
  switch (command.kind) {
    case Input::start:
      state_.length = command.length;
      return start();
    case Input::extend:
      state_.length = command.length;
      state_.first_retirement = {};
      recall_retired();
      return after_change();
    case Input::finish:
      if (!discards_last_round()) rule_->on_finish(*this);
      return;
    case Input::pull:
      return request(
          {.worker = command.worker, .starts_window = false, .transfer = command.transfer});
    case Input::commit:
      return on_push(*push);
    case Input::join:
      return on_join(command.worker);
    case Input::lost:
    case Input::away:
      return on_loss(command.worker, command.kind == Input::away);
    case Input::due:
      return on_due(static_cast<std::size_t>(command.worker));
    case Input::divergence:
    case Input::message:
      return;
  }
}

bool Shard::discards_last_round() const {
  if (training_->robustness.is_too_short(held_commits())) return held_commits() > 0;
  // It is the work of the fastest alone. Only a run of very few rounds cannot spare it.
  constexpr std::int64_t least_rounds = 4;
  return training_->discards_short_round &&
         least_rounds * state_.held_samples <= state_.progress.samples;
}

void Shard::start() {
  if (training_->planar()) ack_.path.push_back(state_.centre);
  for (int worker = 0; worker < workers(); ++worker) {
    if (is_live(worker)) request({.worker = worker});
  }
}

void Shard::on_push(const Push& push) {
  const std::int64_t version_before = version();
  const int borrowed = state_.workers[push.worker].borrowed;
  const Verdict verdict = take_commit(push);

  // A worker that has begun its next window keeps to its own part.
  const WorkerRecord& record = state_.workers[push.worker];
  const bool waits = training_->rule_info.exchange == Exchange::commit_then_pull || record.waits ||
                     record.cursor.exhausted();
  const bool keeps_part = push.trains_on || !push.commit.last;
  if (!keeps_part) release_part(state_, push.worker);
  const bool retires = waits && !keeps_part && !assign_part(*training_, state_, push.worker);
  if (retires) state_.retire(push.worker);
  if (borrowed >= 0) recall_retired(borrowed);
  if (is_lost(*training_, push)) {
    go_without_client(push.worker);
    return after_change();
  }
  rule_->on_change(*this);
  end_round_if_over();
  // Asking every parked pull again after each held commit would make a round quadratic.
  if (verdict != Verdict::held || retires || newly_parked_ || !woken_.empty() ||
      !holds_commit_of(push.worker)) {
    release_parked();
  }
  if (retires) return;
  if (!waits) return answer_commit(push, version_before);
  request({.worker = push.worker, .starts_window = push.commit.last, .transfer = push.transfer});
}

Verdict Shard::take_commit(const Push& push) {
  WorkerRecord& record = state_.workers[push.worker];
  Commit commit = push.commit;
  static_cast<Payload&>(commit) = decode_commit(*training_, push, index_, record.served);
  const Robustness& robustness = training_->robustness;
  robustness.on_commit(commit, record.served, record.commits, state_.robust);
  // Staleness: the updates by others since the pull that this commit's steps began from.
  commit.staleness = version() - record.fresh_at;
  commit.examples = training_->batches.examples_of(data_of(state_, push.worker));
  commit.client = push.client.id;
  commit.seconds = time() - record.served_at;
  record.working = false;
  record.in_step = commit.client < 0;
  if (commit.client >= 0) release_client(push);

  CommitFacts& facts = ack_.commit;
  facts.version = version();
  facts.pulled = record.served_version;
  facts.staleness = commit.staleness;
  facts.bytes = push.slice(index_).bytes();
  facts.pulled_bytes = std::exchange(record.pulled_bytes, 0);
  ack_.bytes += facts.bytes + facts.pulled_bytes;

  in_hand_ = {.centre = state_.centre, .served = record.served, .delta = commit.tensor};
  const Verdict verdict =
      is_lost(*training_, push) ? Verdict::dropped : rule_->on_commit(*this, commit);
  measure_commit(std::exchange(in_hand_, {}));
  // A faulty commit ends the run only through what it does to the centre.
  if (robustness.is_faulty(push.worker)) facts.finite = true;
  if (verdict == Verdict::applied && robustness.needs_rounds())
    throw std::logic_error("the rule applies a commit outside a round: make its round_size() 0");
  facts.applied = verdict != Verdict::dropped;
  state_.count_commit(commit, part_of(state_, push.worker), push.timing);
  measure_pace(state_, commit);
  if (verdict == Verdict::held) {
    state_.workers.set(push.worker, &WorkerStatus::has_held_commit, true);
    state_.held_samples += commit.samples;
    state_.held.push_back(std::move(commit));
  }
  return verdict;
}

void Shard::measure_commit(const kernels::CommitParts& parts) {
  const bool known = measured_ && measured_->from.centre.is_same(parts.centre) &&
                     measured_->from.served.is_same(parts.served) &&
                     measured_->from.delta.is_same(parts.delta);
  CommitFacts& facts = ack_.commit;
  facts.distance = known ? measured_->distance : kernels::distance(parts.served, parts.centre);
  // What a rule has packed has no norm.
  if (parts.delta.scalar_type() != parts.centre.scalar_type()) {
    facts.norm = std::nan("");
    return;
  }
  const Tensor values = known ? parts.delta : parts.delta.contiguous();
  facts.norm = known ? measured_->norm : kernels::norm(values);
  facts.finite = std::isfinite(facts.norm) || kernels::fingerprint(values).finite;
}

void Shard::answer_commit(const Push& push, std::int64_t version_before) {
  // It is already training on the pull before this commit; its own update is not staleness.
  WorkerRecord& record = state_.workers[push.worker];
  record.fresh_at = record.served_version + (version() - version_before);
  record.samples_at_start = state_.progress.samples;
  record.working = true;
}

void Shard::on_due(std::size_t place) {
  const auto [due, payload, answers] = state_.deferred.take(place);
  if (answers > 0) return on_deadline(answers);
  if (state_.idle_dues > std::int64_t{1000} * workers()) {
    throw std::logic_error("deadlock: the rule sets timer after timer, and no worker gets on");
  }
  due.is_timer() ? rule_->on_timer(*this, payload.tag)
                 : rule_->on_message(*this, due.from, due.to, payload);
  after_change();
}

void Shard::on_join(int worker) {
  state_.workers.set(worker, &WorkerStatus::present, true);
  state_.workers.set(worker, &WorkerStatus::expected, false);
  if (training_->takeover) {
    state_.workers.set(worker, &WorkerStatus::retired, !assign_part(*training_, state_, worker));
  }
  after_change();
  if (is_live(worker)) request({.worker = worker});
}

void Shard::on_loss(int worker, bool returns) {
  state_.workers.set(worker, &WorkerStatus::present, false);
  state_.workers.set(worker, &WorkerStatus::expected, returns);
  WorkerRecord& record = state_.workers[worker];
  if (record.working) state_.clients_at_work.erase(record.client);
  state_.workers.set(worker, &WorkerStatus::sits_out, false);
  record.working = record.in_step = false;
  ack_.bytes += std::exchange(record.pulled_bytes, 0);
  std::erase_if(state_.parked, [&](const ParkedPull& pull) { return pull.worker == worker; });
  release_part(state_, worker);
  if (training_->takeover) recall_retired();
  after_change();
}

void Shard::recall_retired(int part) {
  const auto is_left = [&] {
    const WorkerRecord& owner = state_.workers[part];
    return !owner.lent && owner.cursor.position < training_->batches.quota(part, state_.length);
  };
  for (int worker = 0; worker < workers() && state_.workers.retired() > 0; ++worker) {
    WorkerRecord& record = state_.workers[worker];
    if (!record.status.retired) continue;
    if (part >= 0 && !is_left()) return;
    const bool has_data =
        record.status.present
            ? assign_part(*training_, state_, worker)
            : record.cursor.position < training_->batches.quota(worker, state_.length);
    if (!has_data) continue;
    state_.workers.set(worker, &WorkerStatus::retired, false);
    if (record.answers_at_retirement != state_.answers) record.in_step = false;
    if (!record.status.present) continue;
    state_.parked.push_back({.worker = worker});
    newly_parked_ = true;
  }
}

void Shard::after_change() {
  rule_->on_change(*this);
  end_round_if_over();
  release_parked();
}

void Shard::end_round_if_over() {
  if (!state_.end_round_if_over(rule_->synchronous(), std::exchange(took_commits_, false))) return;
  for (int worker = 0; state_.workers.sitting_out() > 0; ++worker) {
    if (!state_.workers[worker].status.sits_out) continue;
    state_.workers.set(worker, &WorkerStatus::sits_out, false);
    state_.parked.push_back({.worker = worker});
    newly_parked_ = true;
  }
}

void Shard::request(const ParkedPull& pull) {
  if (rule_->may_read(*this, pull.worker)) {
    serve(pull);
  } else {
    state_.parked.push_back(pull);
  }
}

void Shard::release_parked() {
  const std::vector<int> woken = std::exchange(woken_, {});
  if (std::exchange(newly_parked_, false) || !rule_->wakes_readers()) {
    for (const ParkedPull& pull : std::exchange(state_.parked, {})) request(pull);
    return;
  }
  for (const int worker : woken) {
    const auto found = std::ranges::find(state_.parked, worker, &ParkedPull::worker);
    if (found == state_.parked.end() || !rule_->may_read(*this, worker)) continue;
    const ParkedPull pull = *found;
    state_.parked.erase(found);
    serve(pull);
  }
}

void Shard::serve(const ParkedPull& pull) {
  WorkerRecord& record = state_.workers[pull.worker];
  const Tensor weights = rule_->read(*this, pull.worker);
  if (!weights.defined() || weights.sizes() != state_.centre.sizes() ||
      weights.scalar_type() != state_.centre.scalar_type() ||
      weights.device() != state_.centre.device()) {
    throw std::invalid_argument("what the rule's read() gives differs from the centre in form");
  }
  // A rule may keep a worker at its old point, which is then as stale as it was.
  if (!weights.is_same(record.served) || weights.is_same(state_.centre))
    record.served_version = version();
  record.served = weights.contiguous();
  record.served_at = time();
  record.waits = parts_are_shared(*training_, state_);
  if (pull.starts_window) {
    record.fresh_at = record.served_version;
    record.samples_at_start = state_.progress.samples;
    record.working = true;
  }
  const int part = part_of(state_, pull.worker);
  Cursor& cursor = state_.workers[part].cursor;
  cursor.quota = training_->batches.quota(part, state_.length);
  ack_.answers += pull.worker + 1;
  answers_->push_back({.worker = pull.worker,
                       .weights = {},
                       .samples = state_.progress.samples,
                       .live_workers = live_workers(),
                       .cursor = cursor,
                       .step = record.steps,
                       .transfer = pull.transfer,
                       .buffers = state_.buffers,
                       .borrowed = record.borrowed,
                       .then_wait = record.waits,
                       .generation = record.generation,
                       .version = version(),
                       .answers_commit = record.in_step});
  if (training_->has_clients()) {
    answers_->back().client = draw_client(pull.worker);
    answers_->back().cursor.position = 0;
  }
  fill(answers_->back());
  record.pulled_bytes += answers_->back().bytes(0);
  state_.idle_dues = 0;
  if (pull.starts_window) ++state_.answers;
}

void Shard::fill(Centre& answer) {
  auto reply = answer.answers_commit ? rule_->reply(*this, answer.worker) : std::nullopt;
  if (!answer.answers_commit) answer.store = rule_->first_store(*this, answer.worker);
  if (reply || !answer.store.empty()) require_whole_vector("reply() or first_store()");
  // The server's own may yet change.
  for (auto& [name, tensor] : answer.store) tensor = tensor.clone();
  if (!reply) {
    answer.weights = state_.workers[answer.worker].served;
    return;
  }
  if (!reply->tensor.defined()) throw std::invalid_argument("the rule's reply has no tensor");
  answer.reply = std::move(*reply);
}

}  // namespace parasol
