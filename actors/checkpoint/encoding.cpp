#include "actors/checkpoint/encoding.hpp"

namespace parasol {

using nlohmann::json;

PARASOL_ENCODED(Cursor, position, quota)
PARASOL_ENCODED(OptimizerState, steps, moments)
PARASOL_ENCODED(Payload, kind, tensor, more_tensors, scalars, tag, delay, last, exact)
PARASOL_ENCODED(Commit, kind, tensor, more_tensors, scalars, worker, steps, samples, staleness,
                labels, examples, tag, delay, last, exact, seconds, client)
PARASOL_ENCODED(Client, id, round, store, compression_errors)
PARASOL_ENCODED(StepRecord, loss, accuracy, lr, time, position)
PARASOL_ENCODED(WindowTiming, start, computing, slowed, waiting, transfer)
PARASOL_ENCODED(Letter, tensor, numbers)

PARASOL_ENCODED(Centre, worker, weights, samples, live_workers, cursor, step, transfer, rest,
                buffers, borrowed, then_wait, generation, pace, version, answers_commit, reply,
                store, client)
PARASOL_ENCODED(Trained, worker, timing, step_times, generation)
PARASOL_ENCODED(Crash, worker)
PARASOL_ENCODED(Pull, worker, transfer, generation)
PARASOL_ENCODED(Push, worker, commit, steps, timing, transfer, rest, packed, buffers, generation,
                trains_on, packed_size, client)
PARASOL_ENCODED(Join, worker)
PARASOL_ENCODED(Lost, worker, returns)
PARASOL_ENCODED(Due, id, seconds, from, to, bytes)
PARASOL_ENCODED(PeerStart, worker, quota, weights, buffers, absent, length)
PARASOL_ENCODED(PeerMessage, worker, from, number, letter, transfer, known_samples)
PARASOL_ENCODED(PeerEvent, worker, number, cause, cause_number, effects, moved, replica, hash,
                finite, steps, commit, version, distance, norm, bytes, timing, buffers)

PARASOL_ENCODED(Replica, weights, pulled, optimizer, store, cursor, step, schedule_position,
                live_workers, fresh_pull, window_samples, window_steps, window_timing, window_done,
                payload, error, rest, packed, buffers, compression_errors, borrowed, generation,
                pace, window_labels, answer, delay, awaits_answer, steps_before_stop, version,
                window, steps_done, packed_size, client)
PARASOL_ENCODED(PeerState, replica, optimizer, store, numbers, parked, computing, gradient, timing,
                quota, inputs, steps, schedule_position, version, version_at_gradient, bytes_sent,
                known_samples, local_steps, local_samples, local_labels, absent, crashes,
                job_is_void, length, step_lr, buffers)
PARASOL_ENCODED(WorkerState, phase, idle_since, transfer, timing, peer, early, then_wait)

PARASOL_ENCODED(Progress, version, commits, steps, samples, staleness_sum, time, train_seconds,
                loss, accuracy, labels, bytes, first_loss, rounds, missed_deadlines, dropouts)
PARASOL_ENCODED(WorkerStatus, present, expected, retired, has_held_commit, sits_out)
PARASOL_ENCODED(WorkerRecord, status, cursor, steps, commits, served, served_version, fresh_at,
                seconds, idle_since, working, waits, generation, borrowed, lent, borrowed_samples,
                samples_at_start, measured_pace, pace, in_step, answers_at_retirement, served_at,
                pulled_bytes, client, client_round, answer)
PARASOL_ENCODED(PeerRecord, events, moved_at, replica)
PARASOL_ENCODED(PeerLog, peers, causes_pending, moved_since_evaluation, consensus, travelled)
PARASOL_ENCODED(ModelState, weights, buffers, members, member_buffers)
PARASOL_ENCODED(Snapshot, model, version, samples, time, wall_time, labels, rounds, consensus)
PARASOL_ENCODED(Deferred, due, payload, answers)
PARASOL_ENCODED(RobustState, stores, rounds, outnumbered)
PARASOL_ENCODED(ParkedPull, worker, starts_window, transfer)
PARASOL_ENCODED(Occupancy, uplink, downlink, server, cores, peer_links, held, last_served)
PARASOL_ENCODED(StopReason, status, reason, signal)

void to_json(json& out, const WorkerTable& workers) { out = workers.records(); }

void from_json(const json& in, WorkerTable& workers) {
  workers = WorkerTable(in.get<std::vector<WorkerRecord>>());
}

void to_json(json& out, const DeferredQueue& queue) {
  out = json::array();
  for (const Deferred& deferred : queue.all()) out.push_back(deferred);
}

void from_json(const json& in, DeferredQueue& queue) {
  for (const json& deferred : in) queue.push_back(deferred.get<Deferred>());
}

void to_json(json& out, const ClientStates& states) { out = states.all(); }

void from_json(const json& in, ClientStates& states) {
  for (const json& client : in) states.keep(client.get<Client>());
}

void to_json(json& out, const Budget& budget) {
  out = {{"length", budget.length},   {"seconds", budget.seconds}, {"samples", budget.samples},
         {"commits", budget.commits}, {"steps", budget.steps},     {"tokens", budget.tokens},
         {"rounds", budget.rounds}};
  if (budget.target) out["target"] = *budget.target;
}

void from_json(const json& in, Budget& budget) {
  in.at("length").get_to(budget.length);
  in.at("seconds").get_to(budget.seconds);
  in.at("samples").get_to(budget.samples);
  in.at("commits").get_to(budget.commits);
  if (in.contains("target")) budget.target = in.at("target").get<double>();
  const std::array optional{budget.target.has_value(), encoding::read(in, "steps", budget.steps),
                            encoding::read(in, "tokens", budget.tokens),
                            encoding::read(in, "rounds", budget.rounds)};
  encoding::check_all_read(in, 4 + std::ranges::count(optional, true), "Budget");
}

void to_json(json& out, const Event& value) {
  out = value.message;
  out["due"] = value.due;
}

void from_json(const json& in, Event& value) {
  in.at("due").get_to(value.due);
  in.get_to(value.message);
}

PARASOL_ENCODED(ServerState, centre, hash, optimizer, store, workers, held, parked, progress,
                length, held_samples, settled_samples, evaluated, first_retirement, buffers,
                lent_parts, peer_log, committers, unevaluated, deferred, deferrals, idle_dues,
                answers, outer, robust, windows_in_round, client_states, clients_at_work, draws,
                misses_in_a_row)
PARASOL_ENCODED(TargetSearch, done, rows, next_row)
PARASOL_ENCODED(ExecutorState, now, wall_time, events, occupancy)
PARASOL_ENCODED(Checkpoint, run_id, rows, budget, stop, latest_evaluation, executor, server,
                workers, replicas, other_shards, search)

}  // namespace parasol
