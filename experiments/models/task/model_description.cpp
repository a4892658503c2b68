// What a Model tells about itself and its data, beside computing.

#include <algorithm>
#include <set>

#include <fmt/ranges.h>

#include "data/datasets/client_ids.hpp"
#include "data/datasets/table_encoding.hpp"
#include "experiments/models/task/data_summary.hpp"
#include "experiments/models/task/dry_run.hpp"
#include "experiments/models/task/model.hpp"

namespace parasol {
namespace {

/// The most labels that a metric of this set can count.
std::int64_t most_labels(const Split& split) {
  std::int64_t width = 1;
  for (const Array& target : split.targets) width = std::max(width, target.width());
  return split.size() * width;
}

double data_bytes(Dataset data, bool mapped) {
  std::set<const void*> counted;
  double bytes = 0;
  for (const Split* split : data.splits()) {
    if (split->rows && !mapped) bytes += 8 * static_cast<double>(split->size());
    for (const auto* arrays : {&split->inputs, &split->targets}) {
      for (const Array& array : *arrays) {
        const c10::Storage& storage = array.values.storage();
        if (array.mapped == mapped && counted.insert(storage.data()).second) {
          bytes += static_cast<double>(storage.nbytes());
        }
      }
    }
  }
  return bytes;
}

const Split& split_called(const Dataset& data, const std::string& set) {
  return set == "train" ? data.train : set == "test" ? data.test : data.validation;
}

/// The place of the first target that is one class for each example.
std::optional<std::size_t> target_of_classes(const Task& task) {
  const auto& targets = task.data.train.targets;
  const auto found = std::ranges::find_if(targets, [&](const Array& target) {
    const auto head = std::ranges::find(task.heads, target.name, &OutputHead::name);
    const bool classes =
        head == task.heads.end() ? target.encoding == Encoding::integer : head->classifies();
    return classes && target.width() == 1 && target.extent.whole;
  });
  if (found == targets.end()) return std::nullopt;
  return found - targets.begin();
}

std::string first_of(const std::vector<std::string>& names) {
  constexpr std::size_t most = 20;
  const std::span shown(names.data(), std::min(names.size(), most));
  return fmt::format("{}{}", fmt::join(shown, ", "),
                     names.size() > most ? fmt::format(" and {} more", names.size() - most) : "");
}

Objective::Description describe_data(const Task& task, const Examples& batch) {
  constexpr std::size_t most_columns = 40;
  const Split& train = task.data.train;
  std::string sets = fmt::format("{} training, {} test", train.size(), task.data.test.size());
  if (!task.data.validation.empty())
    sets += fmt::format(", {} validation", task.data.validation.size());
  Objective::Description listing{{"examples", sets}};
  for (std::size_t i = 0; i < batch.inputs.size(); ++i) {
    const Array& input = train.inputs[i];
    listing.emplace_back("input",
                         describe_tensor(input.name, batch.inputs[i]) +
                             (input.encoding == Encoding::pixels ? ", divided by 255" : "") +
                             (input.mean.defined() ? ", standardised" : ""));
  }
  if (!task.data.feature_names.empty())
    listing.emplace_back("features", first_of(task.data.feature_names));
  for (const TableColumn& column : task.data.columns) {
    // A thousand plain columns would bury the rest.
    if (task.data.columns.size() <= most_columns || !column.categories.empty() ||
        column.missing > 0)
      listing.emplace_back("column", fmt::format("{}: {}", column.name, treatment_of(column)));
  }
  for (const auto& [name, reason] : task.data.left_out)
    listing.emplace_back("column", fmt::format("{}: left out, since it {}", name, reason));
  for (std::size_t i = 0; i < batch.targets.size(); ++i) {
    const Array& target = train.targets[i];
    const auto head = std::ranges::find(task.heads, i, &OutputHead::target);
    std::string text = describe_tensor(target.name, batch.targets[i]);
    if (target.encoding == Encoding::pixels) text += ", divided by 255";
    text += ", under " + (task.own_loss ? "the model's own loss" : head->loss_name());
    if (!task.own_loss && head->weight != 1) text += fmt::format(" times {}", head->weight);
    listing.emplace_back("target", text);
    if (!target.words.empty()) listing.emplace_back("classes", first_of(target.words));
  }
  return listing;
}

/// `network` may be null.
std::string parameter_text(std::int64_t trained, const Network* network) {
  std::string text = fmt::format("{} trained", trained);
  if (!network) return text;
  const auto add = [&](const std::vector<NamedTensor>& tensors, std::string_view what) {
    std::int64_t count = 0;
    for (const auto& [name, tensor] : tensors) count += tensor.numel();
    if (count > 0) text += fmt::format(", {} {}", count, what);
  };
  add(network->frozen(), "frozen");
  add(network->buffers(), "in buffers");
  return text;
}

}  // namespace

void Model::describe_sizes() {
  const Dataset& data = task_->data;
  if (!task_->needs_two_examples.empty())
    info_.needs_two_examples = fmt::format("{} fails ({})", task_->name, task_->needs_two_examples);
  info_.data_bytes = data_bytes(data, /*mapped=*/false);
  info_.mapped_bytes = data_bytes(data, /*mapped=*/true);
  info_.bytes_per_example = task_->bytes_per_example;
  info_.evaluation_batch = std::min(task_->evaluation_batch(), data.test.size());
  if (data.is_text() && task_->counts_labels)
    info_.tokens_per_example = static_cast<double>(data.train.targets.front().width());
  info_.test_labels = most_labels(data.test);
  if (!data.validation.empty()) info_.validation_labels = most_labels(data.validation);
}

std::vector<std::int64_t> Model::labels_of(const std::string& set) const {
  const Split& split = split_called(task_->data, set);
  const auto target = target_of_classes(*task_);
  if (!target || split.empty() || !split.targets[*target].extent.whole) return {};
  const Tensor all =
      split.targets[*target].gather(split.rows_of(consecutive(0, split.size()))).to(at::kLong);
  return {all.const_data_ptr<std::int64_t>(), all.const_data_ptr<std::int64_t>() + all.numel()};
}

std::vector<std::int64_t> Model::clients_of(const std::string& set) const {
  return clients_in(split_called(task_->data, set));
}

const OutputHead* Model::group_head() const {
  const auto& heads = task_->heads;
  const auto of_classes = target_of_classes(*task_);
  auto found = std::ranges::find_if(heads, [&](const OutputHead& head) {
    return head.target == of_classes && head.classifies();
  });
  if (found == heads.end()) found = std::ranges::find_if(heads, &OutputHead::classifies);
  if (found != heads.end()) return &*found;
  return heads.size() == 1 && heads.front().weight == 1 && !task_->own_loss ? heads.data()
                                                                            : nullptr;
}

Model::GroupMetric Model::group_metric() const {
  const OutputHead* head = group_head();
  if (head == nullptr || !head->classifies())
    return {.name = "loss", .is_known_by_example = head != nullptr};
  const bool several = task_->data.train.targets.size() > 1;
  return {.name = several ? head->name + "_accuracy" : "accuracy", .higher_is_better = true};
}

Objective::Description Model::attributes() const {
  return {{"data_summary", summarise_data(*task_)}};
}

Objective::Description Model::describe(const Batch& batch) const {
  const Examples sample = sample_batch(*task_, std::ssize(batch.examples), /*training=*/true);
  Description listing = describe_data(*task_, sample);
  if (task_->predicting) {
    for (const ModelOutput& output : predict({.weights = initial_weights()}, sample, 0)) {
      if (output.tensor.defined())
        listing.emplace_back("output", describe_tensor(output.name, output.tensor));
    }
  }
  listing.emplace_back("parameters", parameter_text(info_.parameters, task_->network.get()));
  return listing;
}

}  // namespace parasol
