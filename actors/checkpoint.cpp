// State is stored as CBOR under the names of its fields, which makes those names part of the
// format. A tensor is stored once, however many refer to it, so sharing survives.

#include "actors/checkpoint.hpp"

#include <unordered_map>

#include <c10/util/ScopeExit.h>
#include <nlohmann/json.hpp>

#include "data/files/checkpoint_file.hpp"
#include "optimizers/input_error.hpp"

namespace {

using nlohmann::json;

struct TensorTable {
  std::vector<at::Tensor> tensors;
  std::unordered_map<const void*, std::size_t> places;
};

// The library's conversion functions take no context.
thread_local TensorTable table;

}  // namespace

template <>
struct nlohmann::adl_serializer<at::Tensor> {
  static void to_json(::json& out, const at::Tensor& tensor) {
    if (!tensor.defined()) return;
    const auto [place, added] =
        table.places.try_emplace(tensor.unsafeGetTensorImpl(), table.tensors.size());
    if (added) table.tensors.push_back(tensor);
    out = place->second;
  }

  static void from_json(const ::json& in, at::Tensor& tensor) {
    tensor = in.is_null() ? at::Tensor() : table.tensors.at(in.get<std::size_t>());
  }
};

namespace parasol {

#define PARASOL_STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE

PARASOL_STORED(Cursor, position, quota)
PARASOL_STORED(OptimizerState, steps, moments)
PARASOL_STORED(Payload, kind, tensor, more_tensors, scalars)
PARASOL_STORED(Commit, kind, tensor, more_tensors, scalars, worker, steps, samples, staleness)
PARASOL_STORED(StepRecord, loss, accuracy, lr, time, position)
PARASOL_STORED(WindowTiming, start, computing, slowed, waiting, transfer)
PARASOL_STORED(Centre, worker, weights, samples, live_workers, cursor, step, transfer)
PARASOL_STORED(Trained, worker, timing, step_times)
PARASOL_STORED(Crash, worker)
PARASOL_STORED(Pull, worker, transfer)
PARASOL_STORED(Push, worker, commit, steps, timing, transfer)
PARASOL_STORED(Join, worker)
PARASOL_STORED(Lost, worker, returns)
PARASOL_STORED(Replica, weights, pulled, optimizer, store, cursor, step, schedule_position,
               live_workers, fresh_pull, window_samples, window_steps, window_timing, window_done,
               payload, error)
PARASOL_STORED(WorkerState, phase, idle_since, transfer, timing)
PARASOL_STORED(Progress, version, commits, steps, samples, staleness_sum, time, train_seconds, loss,
               accuracy)
PARASOL_STORED(Standing, present, expected, retired, has_held_commit)
PARASOL_STORED(Seat, standing, cursor, steps, commits, served, served_version, fresh_at, seconds,
               idle_since)
PARASOL_STORED(ParkedPull, worker, starts_window, transfer)
PARASOL_STORED(Occupancy, uplink, downlink, server, cores)
PARASOL_STORED(Ending, status, reason)

// Argument-dependent lookup does not see into an unnamed namespace.
// NOLINTBEGIN(misc-use-anonymous-namespace)
static void to_json(json& out, const Roster& roster) { out = roster.seats(); }

static void from_json(const json& in, Roster& roster) {
  roster = Roster(in.get<std::vector<Seat>>());
}

static void to_json(json& out, const Budget& budget) {
  out = {{"length", budget.length},
         {"seconds", budget.seconds},
         {"samples", budget.samples},
         {"commits", budget.commits}};
  if (budget.target) out["target"] = *budget.target;
}

static void from_json(const json& in, Budget& budget) {
  in.at("length").get_to(budget.length);
  in.at("seconds").get_to(budget.seconds);
  in.at("samples").get_to(budget.samples);
  in.at("commits").get_to(budget.commits);
  if (in.contains("target")) budget.target = in.at("target").get<double>();
}

static void to_json(json& out, const Event& event) {
  out = {{"due", event.due}, {"kind", event.message.index()}};
  std::visit([&](const auto& content) { out["message"] = content; }, event.message);
}

static void from_json(const json& in, Event& event) {
  static const std::array<Message, std::variant_size_v<Message>> blanks =
      []<std::size_t... kind>(std::index_sequence<kind...>) {
        return std::array{Message(std::in_place_index<kind>)...};
      }(std::make_index_sequence<std::variant_size_v<Message>>());
  in.at("due").get_to(event.due);
  event.message = blanks.at(in.at("kind").get<std::size_t>());
  std::visit([&](auto& content) { in.at("message").get_to(content); }, event.message);
}
// NOLINTEND(misc-use-anonymous-namespace)

PARASOL_STORED(ServerState, centre, hash, optimizer, store, roster, held, parked, progress, length,
               held_samples, settled_samples, evaluated, first_retirement)
PARASOL_STORED(ClockState, now, wall_time, events, occupancy)
PARASOL_STORED(Checkpoint, run_id, rows, budget, ending, latest_evaluation, clock, server, workers,
               replicas)

void save_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint) {
  const auto forget_tensors = c10::make_scope_exit([] { table = {}; });
  auto state = json::to_cbor(json(checkpoint));
  write_checkpoint_file(path, {.state = std::move(state), .tensors = table.tensors});
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  const auto forget_tensors = c10::make_scope_exit([] { table = {}; });
  CheckpointContents contents = read_checkpoint_file(path);
  table.tensors = std::move(contents.tensors);
  try {
    return json::from_cbor(contents.state).get<Checkpoint>();
  } catch (const json::exception& error) {
    throw InputError("the checkpoint {} cannot be understood ({}): delete it to start over",
                     path.string(), error.what());
  }
}

}  // namespace parasol
