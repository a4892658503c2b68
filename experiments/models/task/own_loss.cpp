#include "experiments/models/task/own_loss.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include "experiments/models/kernels/operator_watch.hpp"
#include "experiments/models/task/dry_run.hpp"
#include "experiments/models/task/head_fitting.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// A label that is left out this often, and never counted, is taken for padding.
constexpr std::int64_t least_evidence = 16;

std::map<std::int64_t, std::int64_t> frequencies(const Tensor& labels) {
  const Tensor flat = labels.to(at::kLong).contiguous();
  std::map<std::int64_t, std::int64_t> counts;
  for (const std::int64_t label :
       std::span(flat.const_data_ptr<std::int64_t>(), static_cast<std::size_t>(flat.numel()))) {
    ++counts[label];
  }
  return counts;
}

Examples rows_between(Examples batch, std::int64_t first, std::int64_t end) {
  for (Tensor& input : batch.inputs) input = input.slice(0, first, end);
  for (Tensor& target : batch.targets) target = target.slice(0, first, end);
  return batch;
}

/// Runs the loss in eval mode on one batch, and on changed copies of it.
class Probe {
 public:
  explicit Probe(const Task& task) : task_(task), weights_(task.initial_weights(0)) {
    const double affordable =
        std::min(4e9 / task.operations_per_example, 256e6 / task.bytes_per_example);
    batch_ = task.mixed_batch(0, static_cast<std::int64_t>(std::clamp(affordable, 4.0, 64.0)));
    watch_operators([&](const OperatorCall& call) { return note_arguments(call); },
                    [&] { whole_ = loss_of(batch_); });
  }

  const Examples& batch() const { return batch_; }
  const Tensor& class_weights() const { return class_weights_; }

  /// Those of the likely labels for which a batch of nothing else has no loss.
  IgnoredLabels ignored_labels(std::size_t target, Extent extent, IgnoredLabels likely) const {
    const auto counts = frequencies(batch_.targets[target]);
    likely.insert(likely.end(), named_.begin(), named_.end());
    likely.insert(likely.end(), {0, std::llround(extent.low), std::llround(extent.high),
                                 std::ranges::max_element(counts, {}, [](const auto& entry) {
                                   return entry.second;
                                 })->first});
    IgnoredLabels ignored{ignored_label};
    std::size_t tried = 0;
    for (const std::int64_t label : std::set(likely.begin(), likely.end())) {
      const auto value = static_cast<double>(label);
      if (label == ignored_label || value < extent.low || value > extent.high) continue;
      const double loss = loss_with_only(label, target);
      ++tried;
      if (std::isnan(loss) || (loss == 0 && whole_ != 0)) ignored.push_back(label);
    }
    // A loss that compares classes with each other has none for any batch of one class.
    const bool every = tried > 1 && ignored.size() == tried + 1;
    if (every) {
      std::erase_if(ignored,
                    [&](auto label) { return label != ignored_label && !named_.contains(label); });
    }
    return ignored;
  }

  /// For each label of a head, whether its scores reach the loss. Undefined if the loss is not
  /// computed from what forward() returns.
  Tensor scored_places(const OutputHead& head) const {
    const Tensor expected = try_predicting(task_, batch_).at(head.output).tensor;
    const c10::AutoGradMode tracking(true);
    Tensor scores;
    Tensor loss;
    const auto find_scores = [&](const OperatorCall& call) {
      for (const c10::IValue& argument : call.arguments) {
        if (scores.defined() || !argument.isTensor()) continue;
        const Tensor& given = argument.toTensor();
        if (given.defined() && given.requires_grad() && given.sizes() == expected.sizes() &&
            given.scalar_type() == at::kFloat && given.detach().allclose(expected, 1e-4, 1e-5)) {
          scores = given;
          // A sure and right answer might have no gradient. An undecided one has.
          scores.variable_data().fill_(1 / static_cast<double>(scores.size(head.class_axis)));
        }
      }
      return true;
    };
    try {
      watch_operators(find_scores, [&] { loss = run(batch_); });
      const Tensor gradients = scores.defined() ? gradients_of(loss, {scores}).front() : Tensor();
      if (!gradients.defined()) return {};
      const Tensor places = gradients.nan_to_num(0).ne(0).any(head.class_axis).reshape({-1});
      return places.any().item<bool>() ? places : Tensor();
    } catch (const std::runtime_error&) {
      return {};
    } catch (const c10::Error&) {
      return {};
    }
  }

  /// The first of `counts` that makes the batch's loss the weighted mean of its parts' losses. If
  /// none does, the first of all. An empty one stands for rows.
  std::optional<LabelCount> best_fit(const std::vector<std::optional<LabelCount>>& counts) const {
    const std::int64_t rows = batch_.inputs.front().size(0);
    std::vector<double> errors(counts.size());
    for (const std::int64_t cut : {rows / 4, rows / 2}) {
      const std::vector parts{rows_between(batch_, 0, cut), rows_between(batch_, cut, rows)};
      const std::vector losses{loss_of(parts[0]), loss_of(parts[1])};
      for (std::size_t i = 0; i < counts.size(); ++i) {
        const auto size = [&](const Examples& part) {
          return counts[i] ? counts[i]->of(part) : static_cast<double>(part.inputs[0].size(0));
        };
        const auto sum = [&](std::size_t part) {
          return size(parts[part]) == 0 ? 0 : size(parts[part]) * losses[part];
        };
        errors[i] += std::abs((sum(0) + sum(1)) / size(batch_) / whole_ - 1);
      }
    }
    constexpr double rounding = 2e-6;
    const auto fit = std::ranges::find_if(errors, [](double error) { return error < rounding; });
    if (fit != errors.end()) return counts[static_cast<std::size_t>(fit - errors.begin())];
    return counts.front() && learns_without(*counts.front()) ? std::nullopt : counts.front();
  }

 private:
  /// Whether a batch without these labels still has a loss, as in semi-supervised learning.
  bool learns_without(const LabelCount& count) const {
    const double loss = loss_with_only(count.ignored.back(), count.array);
    return std::isfinite(loss) && loss != 0;
  }

  double loss_with_only(std::int64_t label, std::size_t target) const {
    Examples planted = batch_;
    planted.targets[target] = planted.targets[target].clone().fill_(label);
    return loss_of(planted);
  }

  Tensor run(const Examples& batch) const {
    const auto result = task_.run(*task_.own_loss, trial_values(task_, weights_), batch, false);
    return task_.loss(result.outputs, batch);
  }

  /// Infinite if the model does not take the batch.
  double loss_of(const Examples& batch) const {
    const c10::AutoGradMode tracking(false);
    try {
      return run(batch).item<double>();
    } catch (const ModelError&) {
      return std::numeric_limits<double>::infinity();
    }
  }

  bool note_arguments(const OperatorCall& call) {
    if (call.name != "aten::cross_entropy_loss" && call.name != "aten::nll_loss_nd" &&
        call.name != "aten::nll_loss") {
      return false;
    }
    // All three begin with: scores, labels, weight, reduction, ignore_index.
    named_.insert(call.arguments[4].toInt());
    if (!call.arguments[2].isTensor() || !call.arguments[2].toTensor().defined()) return true;
    class_weights_ = call.arguments[2].toTensor().detach().to(at::kDouble);
    for (const auto& [label, count] : frequencies(class_weights_.eq(0).nonzero())) {
      named_.insert(label);
    }
    return true;
  }

  const Task& task_;
  Tensor weights_;
  Examples batch_;
  double whole_ = 0;
  /// As ignore_index, or by a class weight of 0.
  std::set<std::int64_t> named_;
  Tensor class_weights_;
};

void add_head_if_it_fits(Task& task, OutputHead head, std::optional<std::int64_t> class_axis) {
  if (!task.predicting) return;
  const Examples batch = sample_batch(task, 3, /*training=*/false);
  const std::size_t target = head.target;
  Task trial = task;
  trial.heads = {std::move(head)};
  try {
    fit_heads(trial, try_predicting(task, batch), batch, class_axis);
  } catch (const InputError&) {
    return;
  }
  if (trial.data.train.targets[target].encoding == Encoding::integer) {
    task.heads.push_back(trial.heads.front());
  }
}

/// Whether the head can leave out all that the loss does. It learns of padding on the way.
bool follow_loss(OutputHead& head, const Tensor& labels, const Tensor& scored) {
  const auto counted = frequencies(labels.masked_select(scored));
  bool explained = true;
  for (const auto& [label, count] : frequencies(labels.masked_select(scored.logical_not()))) {
    if (std::ranges::count(head.ignored, label) > 0) continue;
    if (counted.contains(label) || count < least_evidence) {
      explained = false;
    } else {
      head.ignored.push_back(label);
    }
  }
  return explained;
}

/// Arrays that may mark the real places: tokens with 0 for padding, and masks.
std::vector<LabelCount> possible_masks(const Split& train) {
  std::vector<LabelCount> masks;
  for (const auto* arrays : {&train.inputs, &train.targets}) {
    for (std::size_t i = 0; i < arrays->size(); ++i) {
      const Array& array = (*arrays)[i];
      if (!array.extent.whole || (array.encoding != Encoding::integer && array.extent.high > 1)) {
        continue;
      }
      masks.push_back({.is_target = arrays == &train.targets, .array = i, .ignored = {0}});
    }
  }
  return masks;
}

}  // namespace

void fit_own_loss(Task& task, const Settings& settings, std::optional<std::int64_t> class_axis) {
  const auto probe = task.counts_labels ? std::make_optional<Probe>(task) : std::nullopt;
  std::vector<std::optional<LabelCount>> counts;
  for (std::size_t i = 0; i < task.data.train.targets.size(); ++i) {
    const Array& target = task.data.train.targets[i];
    if (target.encoding != Encoding::integer) continue;
    OutputHead head{
        .name = target.name, .target = i, .ignored = ignored_labels_of(target, settings)};
    if (probe) {
      const Extent extent = extent_of(task.data.target(i));
      LabelCount count{.array = i, .ignored = probe->ignored_labels(i, extent, head.ignored)};
      head.ignored.insert(head.ignored.end(), count.ignored.begin(), count.ignored.end());
      counts.emplace_back(count);
      count.class_weights = probe->class_weights();
      const auto has_weight = [&](const Array* array) {
        return !array->find([&](const Tensor& block) {
          return is_out_of_range(block, count.class_weights.numel(), count.ignored);
        });
      };
      if (count.class_weights.defined() && std::ranges::all_of(task.data.target(i), has_weight)) {
        counts.emplace_back(count);
      }
    }
    add_head_if_it_fits(task, std::move(head), class_axis);
  }
  if (!probe) return;

  std::vector<std::optional<bool>> follows;
  for (OutputHead& head : task.heads) {
    const Tensor labels = probe->batch().targets[head.target].reshape({-1});
    const Tensor scored = probe->scored_places(head);
    follows.push_back(scored.defined() ? std::optional(follow_loss(head, labels, scored))
                                       : std::nullopt);
    counts.emplace_back(LabelCount{.array = head.target, .ignored = head.ignored});
  }
  counts.emplace_back();
  for (const LabelCount& mask : possible_masks(task.data.train)) counts.emplace_back(mask);
  task.own_count = probe->best_fit(counts);

  std::vector<OutputHead> kept;
  for (std::size_t i = 0; i < task.heads.size(); ++i) {
    const OutputHead& head = task.heads[i];
    const auto& own = task.own_count;
    const bool masked = own && (!own->is_target || own->array != head.target) &&
                        task.heads.size() == 1 &&
                        own->of(probe->batch()) < head.count_labels(probe->batch());
    if (follows[i].value_or(!masked)) {
      kept.push_back(head);
      continue;
    }
    task.warnings.push_back(fmt::format(
        "the loss of {} leaves out some of {} by more than their value, so the run has no accuracy "
        "for them: to get one, give those places one label, and name it in data.ignore-label",
        task.name, task.data.train.targets[head.target].origin));
  }
  task.heads = kept;
}

}  // namespace parasol
