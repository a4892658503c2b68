#include "experiments/models/task/head_fitting.hpp"

#include <algorithm>
#include <cmath>

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include "experiments/models/task/by_name.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::int64_t most_classes = 1'000'000;
/// With more labels than this, and few examples of each, they may be counts or prices.
constexpr double unsuspicious_classes = 100;

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Throws for the first value of the target that `marks` picks out.
void refuse_values(Dataset& data, std::size_t target, std::string_view complaint,
                   const std::function<Tensor(const Tensor&)>& marks) {
  for (const Array* array : data.target(target)) {
    if (const auto bad = array->find(marks)) {
      throw InputError("{} has the label {} in row {}, {}", array->origin, bad->value, bad->row,
                       complaint);
    }
  }
}

/// Among those that count.
double highest_label(Dataset& data, std::size_t target, const IgnoredLabels& ignored) {
  double high = extent_of(data.target(target)).high;
  if (std::ranges::count(ignored, std::llround(high)) == 0) return high;
  high = 0;
  for (const Array* array : data.target(target)) {
    array->for_each_block([&](std::int64_t /*first*/, const Tensor& block) {
      const Tensor labels = block.to(at::kDouble);
      high = std::max(high, labels.mul(is_counted(labels, ignored)).max().item<double>());
    });
  }
  return high;
}

void check_labels(Dataset& data, std::size_t target, const IgnoredLabels& ignored) {
  const Extent extent = extent_of(data.target(target));
  if (!extent.whole) {
    refuse_values(data, target, "which is no class: give whole numbers, or --loss mse",
                  [](const Tensor& block) { return block.ne(block.floor()); });
  }
  if (extent.low < 0 || extent.high >= most_classes) {
    refuse_values(
        data, target,
        "which is out of range: number the classes from 0, add --data.encode-labels, give "
        "padding as --data.ignore-label, or give --loss mse",
        [&](const Tensor& block) { return is_out_of_range(block, most_classes, ignored); });
  }
}

void check_probabilities(Dataset& data, std::size_t target) {
  const Extent extent = extent_of(data.target(target));
  if (extent.low >= 0 && extent.high <= 1) return;
  refuse_values(data, target, "and this loss needs 0 to 1: convert it, or add --data.encode-labels",
                [](const Tensor& block) { return block.lt(0).logical_or(block.gt(1)); });
}

bool looks_like_quantities(Dataset& data, std::size_t target, const IgnoredLabels& ignored) {
  const Array& array = data.train.targets[target];
  if (array.width() > 1 || !array.words.empty() || data.is_text()) return false;
  const double high = highest_label(data, target, ignored);
  if (high < unsuspicious_classes || high >= most_classes || array.extent.low < 0) return false;
  const Tensor labels = array.values.to(at::kLong);
  const Tensor counts = labels.masked_select(is_counted(labels, ignored)).bincount();
  return 2 * counts.gt(1).sum().item<double>() < high;
}

Loss suggested_loss(Dataset& data, std::size_t target, const IgnoredLabels& ignored) {
  const Array& array = data.train.targets[target];
  const Extent extent = extent_of(data.target(target));
  if (!data.is_text() && array.width() > 1 && extent.whole && extent.low >= 0 && extent.high <= 1) {
    throw InputError(
        "{} holds several 0s and 1s for each example: give --loss binary-cross-entropy if they are "
        "independent, or else cross-entropy or mse",
        array.origin);
  }
  if (!holds_classes(data, target)) return Loss::mse;
  if (looks_like_quantities(data, target, ignored)) {
    throw InputError(
        "{} holds whole numbers up to {}, most of them rare: give --loss mse for quantities, or "
        "--data.encode-labels or --loss cross-entropy for classes",
        array.origin, extent.high);
  }
  return Loss::cross_entropy;
}

void encode(Dataset& data, std::size_t target, Encoding encoding) {
  for (Array* array : data.target(target)) array->encoding = encoding;
}

[[noreturn]] void refuse_shapes(const OutputHead& head, const Task& task, const Shape& output,
                                const Shape& target) {
  throw InputError(
      "{} gives {} for each example, and {} has {}: under {} they do not match; change the model's "
      "last layer, or --loss",
      task.name, shape_text(output), task.data.train.targets[head.target].origin,
      shape_text(target), head.loss_name());
}

/// Counted in a batch: the axis without which the output has the shape of the labels.
std::int64_t find_class_axis(const OutputHead& head, const Task& task, const Shape& output,
                             const Shape& target, std::optional<std::int64_t> given) {
  const auto last = std::ssize(output);
  if (last == 0) {
    throw InputError(
        "{} gives one number for each example: give --loss binary-cross-entropy or mse", task.name);
  }
  const auto fits = [&](std::int64_t axis) {
    Shape rest = output;
    rest.erase(rest.begin() + axis - 1);
    return output == target || squeezed(rest) == squeezed(target);
  };
  const bool may_be_first = given.value_or(1) == 1 && fits(1);
  const bool may_be_last = given != 1 && fits(last);
  if (last > 1 && may_be_first && may_be_last) {
    throw InputError(
        "{} gives {} for each example, whose first or last axis may hold the classes: add "
        "--model.class-axis first, or last",
        task.name, shape_text(output));
  }
  if (!may_be_first && !may_be_last) refuse_shapes(head, task, output, target);
  return may_be_first ? 1 : last;
}

void fit_classes(OutputHead& head, Task& task, const Shape& output, const Shape& target,
                 std::optional<std::int64_t> class_axis) {
  Dataset& data = task.data;
  head.class_axis = find_class_axis(head, task, output, target, class_axis);
  const std::int64_t classes = output[static_cast<std::size_t>(head.class_axis - 1)];
  if (classes == 1) {
    throw InputError(
        "{} gives one score, which cross-entropy cannot rank: give --loss binary-cross-entropy or "
        "mse",
        task.name);
  }
  if (output == target && !data.is_text()) {
    check_probabilities(data, head.target);
    encode(data, head.target, Encoding::real);
    return;
  }
  if (output == target) refuse_shapes(head, task, output, target);
  if (count_classes(data, head) > classes) {
    refuse_values(
        data, head.target,
        fmt::format("but {} scores {} classes: widen its last layer, number the classes "
                    "from 0 with --data.encode-labels, or give padding as --data.ignore-label",
                    task.name, classes),
        [&](const Tensor& block) { return is_out_of_range(block, classes, head.ignored); });
  }
  if (const Array& labels = data.train.targets[head.target];
      !labels.words.empty() && classes > std::ssize(labels.words)) {
    task.warnings.push_back(
        fmt::format("{} scores {} classes, and {} names only {}: narrow its last layer", task.name,
                    classes, labels.origin, labels.words.size()));
  }
  encode(data, head.target, Encoding::integer);
  for (Array* labels : data.target(head.target)) {
    // As an input, a boolean would stay one.
    if (labels->values.scalar_type() == at::kBool) labels->values = labels->values.view(at::kChar);
  }
  if (data.is_text()) {
    head.subject = data.kind == Dataset::Kind::bytes ? OutputHead::Subject::bytes
                                                     : OutputHead::Subject::tokens;
  }
}

std::size_t find_output(const OutputHead& head, const Task& task,
                        const std::vector<ModelOutput>& outputs) {
  if (outputs.size() == 1 && task.data.train.targets.size() == 1) return 0;
  const auto found = std::ranges::find(outputs, head.name, &ModelOutput::name);
  if (found != outputs.end()) return static_cast<std::size_t>(found - outputs.begin());
  throw InputError(
      "{} returns {}, and no output called {}: return a dict, or name a tuple's parts in order "
      "with "
      "--model.outputs, from {}",
      task.name,
      outputs.size() == 1 ? "one tensor" : fmt::format("[{}]", fmt::join(names_of(outputs), ", ")),
      head.name, fmt::join(names_of(task.data.train.targets), ","));
}

}  // namespace

bool holds_classes(Dataset& data, std::size_t target) {
  const Array& array = data.train.targets[target];
  if (data.is_text()) return true;
  if (array.width() == 1) return extent_of(data.target(target)).whole;
  return !array.values.is_floating_point() && !array.holds_bytes();
}

IgnoredLabels ignored_labels_of(const Array& target, const Settings& settings) {
  const std::int64_t label = std::llround(settings.real_or("data.ignore-label", ignored_label));
  if (target.words.empty()) {
    return label == ignored_label ? IgnoredLabels{label} : IgnoredLabels{ignored_label, label};
  }
  // The labels have been numbered anew.
  const auto word = std::ranges::find(target.words, std::to_string(label));
  const bool by_rows = label == ignored_label && settings.text_or("loss-count", "") == "rows";
  if (word == target.words.end() || by_rows) return {ignored_label};
  return {ignored_label, word - target.words.begin()};
}

std::vector<OutputHead> choose_heads(Dataset& data, const Settings& settings) {
  const auto& targets = data.train.targets;
  const auto losses =
      values_by_name(settings, Setting::text("loss", "").one_of(loss_names()), targets);
  const auto weights =
      values_by_name(settings, Setting::real("loss-weights", "").at_least(0), targets);
  if (targets.size() == 1 && weights.front()) {
    throw InputError("loss-weights has no effect on one target: remove it");
  }
  std::vector<OutputHead> heads;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const IgnoredLabels ignored = ignored_labels_of(targets[i], settings);
    heads.push_back({.name = targets[i].name,
                     .target = i,
                     .weight = std::get<double>(weights[i].value_or(1.0)),
                     .ignored = ignored});
    if (losses[i]) {
      heads.back().set_loss(to_text(*losses[i]));
    } else {
      heads.back().loss = suggested_loss(data, i, ignored);
    }
    if (!heads.back().classifies() && (!targets[i].words.empty() || data.is_text())) {
      throw InputError("{} holds classes, which {} would take for quantities: give cross-entropy",
                       targets[i].origin, to_text(*losses[i]));
    }
  }
  return heads;
}

std::int64_t count_classes(Dataset& data, const OutputHead& head) {
  check_labels(data, head.target, head.ignored);
  // Under init, the data may lack the last of the model's classes.
  const auto named = std::ssize(data.train.targets[head.target].words);
  if (static_cast<double>(named) > 1 + extent_of(data.target(head.target)).high) return named;
  return 1 + static_cast<std::int64_t>(highest_label(data, head.target, head.ignored));
}

void fit_head(OutputHead& head, Task& task, const Shape& output, const Shape& target,
              std::optional<std::int64_t> class_axis) {
  if (head.loss == Loss::cross_entropy) {
    fit_classes(head, task, output, target, class_axis);
    return;
  }
  const bool flattened = output.size() == 1 && output.front() == c10::multiply_integers(target);
  if (!flattened && squeezed(output) != squeezed(target)) refuse_shapes(head, task, output, target);
  Dataset& data = task.data;
  const Extent extent = extent_of(data.target(head.target));
  const bool planar = target.size() >= 2;
  const bool pixels = planar && data.train.targets[head.target].holds_bytes() && extent.high > 1;
  encode(data, head.target, pixels ? Encoding::pixels : Encoding::real);
  if (head.classifies()) {
    if (!pixels) check_probabilities(data, head.target);
  } else if (pixels || (planar && extent.low >= 0 && extent.high <= 1)) {
    head.subject = OutputHead::Subject::images;
  }
}

void fit_heads(Task& task, const std::vector<ModelOutput>& outputs, const Examples& batch,
               std::optional<std::int64_t> class_axis) {
  for (OutputHead& head : task.heads) {
    head.output = find_output(head, task, outputs);
    const Tensor& output = outputs[head.output].tensor;
    const Tensor& target = batch.targets[head.target];
    if (!output.defined() || output.scalar_type() != at::kFloat) {
      throw InputError("{} returns no float32 tensor for {}: return its scores", task.name,
                       head.name);
    }
    if (output.dim() == 0 || output.size(0) != target.size(0)) {
      throw InputError(
          "{} gives {} for a batch of {}: put the batch first, or if that is its loss, add --loss "
          "model",
          task.name, shape_text(output.sizes()), target.size(0));
    }
    fit_head(head, task, output.sizes().slice(1).vec(), target.sizes().slice(1).vec(), class_axis);
  }
}

}  // namespace parasol
