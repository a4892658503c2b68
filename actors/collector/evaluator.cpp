#include "actors/collector/evaluator.hpp"

#include <numeric>

#include <fmt/format.h>

#include "optimizers/devices/own_stream.hpp"
#include "optimizers/devices/transfer.hpp"

namespace parasol {
namespace {

/// Each waiting snapshot pins a version of the centre in memory.
constexpr std::int64_t most_waiting = 4;

bool reaches(const Training& training, const std::vector<double>& metrics,
             std::optional<double> target) {
  if (!target || metrics.empty()) return false;
  const ObjectiveInfo& info = training.objective->info();
  const double value = metrics.at(training.target_metric);
  return info.higher_is_better ? value >= *target : value <= *target;
}

/// Returns what `use` makes of the calibrated model, on the device that evaluates.
template <class Use>
auto with_calibrated(const Training& training, ModelState model, Use use) {
  const c10::Device device = training.devices.of_evaluation();
  const OwnStream stream(device);
  const auto take = [&](Tensor& tensor) { stream.borrow(tensor = moved_to(tensor, device)); };
  take(model.weights);
  take(model.buffers);
  for (Tensor& member : model.members) take(member);
  auto result = use(training.objective->calibrated(std::move(model)));
  stream.finish();
  return result;
}

}  // namespace

std::vector<double> evaluate_on_device(const Training& training, ModelState model) {
  auto values = with_calibrated(training, std::move(model), [&](const ModelState& calibrated) {
    return training.objective->evaluate_model(calibrated);
  });
  // Rows are cells one after another, so every later one would be shifted.
  if (const auto declared = training.objective->info().metrics.size(); values.size() != declared) {
    throw std::logic_error(fmt::format("evaluate() gave {} values, and info() declares {} metrics",
                                       values.size(), declared));
  }
  return values;
}

ModelState exported(const Training& training, ModelState model) {
  if (!model.buffers.defined()) return model;
  return with_calibrated(training, model, [&](const ModelState& calibrated) {
    model.buffers = on_host(calibrated.buffers);
    for (const Tensor& own : calibrated.member_buffers)
      model.member_buffers.push_back(on_host(own));
    return model;
  });
}

bool meets_target(const Training& training, const std::vector<double>& metrics) {
  return reaches(training, metrics, training.budget.target);
}

Evaluator::Evaluator(const Training& training, ComputePool& pool, RowQueue& queue, Control& control,
                     std::vector<double> latest, TargetSearch search, PausesAfter pauses_after)
    : training_(training),
      pool_(pool),
      queue_(queue),
      control_(control),
      latest_(std::move(latest)),
      search_(std::move(search)),
      pauses_after_(std::move(pauses_after)) {}

void Evaluator::submit(Snapshot snapshot) {
  std::unique_lock lock(mutex_);
  logged_one_.wait(lock, [&] { return submitted_ - logged_ < most_waiting; });
  const std::int64_t ticket = submitted_++;
  lock.unlock();
  if (training_.trivial(1)) {
    evaluate(ticket, std::move(snapshot));
  } else {
    pool_.submit_urgent(
        [this, ticket, snapshot = std::move(snapshot)] { evaluate(ticket, snapshot); });
  }
}

void Evaluator::evaluate(std::int64_t ticket, Snapshot snapshot) {
  Result result{.snapshot = std::move(snapshot)};
  try {
    result.metrics = evaluate_on_device(training_, result.snapshot.model);
    if (reaches(training_, result.metrics, training_.eval_target) && !search().done) {
      result.earlier = bisect(result.snapshot.earlier);
    }
  } catch (...) {
    control_.fail_with_current_exception("evaluation");
  }
  const std::scoped_lock lock(mutex_);
  early_.emplace(ticket, std::move(result));
  for (; early_.contains(logged_); ++logged_) log(early_.extract(logged_).mapped());
  logged_one_.notify_all();
}

std::map<std::size_t, std::vector<double>> Evaluator::bisect(
    const std::vector<Snapshot>& snapshots) const {
  std::map<std::size_t, std::vector<double>> found;
  for (std::size_t low = 0, high = snapshots.size(); low < high;) {
    const std::size_t middle = std::midpoint(low, high);
    found[middle] = evaluate_on_device(training_, snapshots[middle].model);
    if (reaches(training_, found[middle], training_.eval_target)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return found;
}

void Evaluator::log(const Result& result) {
  if (result.metrics.empty()) return;
  const Snapshot& snapshot = result.snapshot;
  Rows rows;
  const auto add = [&](const Snapshot& of, const std::vector<double>& metrics) {
    rows.add(TableId::evals, of.version, of.samples, of.time, of.wall_time);
    if (training_.has_tokens()) rows.add(TableId::evals, of.labels);
    if (training_.logs_rounds()) rows.add(TableId::evals, of.rounds);
    if (training_.peer) rows.add(TableId::evals, of.consensus);
    for (const double metric : metrics) rows.add(TableId::evals, metric);
  };
  // The evaluation before may have met the target while this one was computed.
  if (!search_.done) {
    for (const auto& [place, metrics] : result.earlier) add(snapshot.earlier[place], metrics);
  }
  const auto searched = std::ssize(rows[TableId::evals]);
  add(snapshot, result.metrics);
  search_.next_row.clear();
  if (!search_.done && reaches(training_, result.metrics, training_.eval_target)) {
    const auto& cells = rows[TableId::evals];
    search_ = {.done = true,
               .rows = std::ssize(result.earlier),
               .next_row = {cells.begin() + searched, cells.end()}};
  }
  queue_.add(rows);
  latest_ = result.metrics;
  if (meets_target(training_, latest_)) {
    control_.end({.status = Status::finished,
                  .reason = fmt::format("{} at version {}", target_reached, snapshot.version)});
  } else if (pauses_after_ && pauses_after_(snapshot, latest_)) {
    control_.end({.status = Status::interrupted, .reason = std::string(paused_by_tuning)});
  }
}

void Evaluator::drain() {
  std::unique_lock lock(mutex_);
  logged_one_.wait(lock, [&] { return logged_ == submitted_; });
}

TargetSearch Evaluator::search() const {
  const std::scoped_lock lock(mutex_);
  return search_;
}

std::vector<double> Evaluator::latest() const {
  const std::scoped_lock lock(mutex_);
  return latest_;
}

}  // namespace parasol
