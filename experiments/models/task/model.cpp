#include "experiments/models/task/model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <ATen/ops/cat.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/random.hpp"

namespace parasol {
namespace {

/// The accuracy is that of the first head with classes.
Score score_of(const Tensor& loss, const std::vector<Scored>& heads) {
  const Tensor exact = loss.detach().to(at::kDouble);
  const auto first =
      std::ranges::find_if(heads, [](const Scored& head) { return head.correct.defined(); });
  return Score::of(at::stack({exact, first == heads.end() ? exact.new_full({}, Score().accuracy)
                                                          : first->correct.div(first->count)}));
}

/// For each example, its counted labels, and how many were predicted or else their loss.
Tensor sums_by_example(const Scored& scored, std::int64_t examples) {
  const auto summed = [&](const Tensor& values) {
    return values.reshape({examples, -1}).sum(1, /*keepdim=*/false, at::kDouble);
  };
  const Tensor& values = scored.is_correct.defined() ? scored.is_correct : scored.losses;
  const Tensor counted = scored.is_counted.defined() ? scored.is_counted : at::ones_like(values);
  return on_host(at::stack({summed(counted), summed(values)}, 1));
}

}  // namespace

Model::Model(std::shared_ptr<const Task> task, Options options)
    : task_(std::move(task)),
      options_(std::move(options)),
      initial_buffers_(options_.start.buffers.defined() ? options_.start.buffers
                                                        : task_->initial_buffers()) {
  info_.shapes = task_->shapes;
  info_.names = task_->weight_names;
  for (const Shape& shape : info_.shapes) info_.parameters += c10::multiply_integers(shape);
  info_.examples = task_->data.train.size();
  if (options_.skip_unused) info_.maybe_unused = task_->maybe_unused;
  info_.evaluation_passes = evaluation_passes();
  info_.operations_per_pass = task_->operations_per_example;
  info_.flips_labels = task_->data.train.targets.size() == 1 &&
                       std::ranges::all_of(task_->heads, [](const OutputHead& head) {
                         return head.ignored == OutputHead().ignored;
                       });
  describe_metrics();
  describe_sizes();
}

void Model::describe_metrics() {
  const auto columns = readings({.heads = std::vector<MetricSum>(task_->heads.size())});
  const auto add = [&](const char* prefix, const char* set, std::size_t count) {
    for (const auto& [metric, value] : std::span(columns).first(count)) {
      info_.metrics.push_back({.name = prefix + metric.name,
                               .description = fmt::format(fmt::runtime(metric.description), set),
                               .better = metric.better});
    }
  };
  add("test_", "the test set", columns.size());
  info_.target_metric = task_->data.train.targets.size() == 1 ? columns.size() - 1 : 0;
  info_.higher_is_better = info_.metrics[info_.target_metric].better == Metric::Better::higher;
  if (!task_->data.validation.empty()) add("val_", "the validation set", columns.size());
  if (options_.evaluate_training_set) {
    add("train_", "the training set", 1);
    info_.metrics.push_back({.name = "grad_norm",
                             .description = "Euclidean norm of that loss's gradient",
                             .better = Metric::Better::lower});
  }
}

double Model::evaluation_passes() const {
  constexpr double with_backward = 3;
  const double to_measure = task_->own_loss && !task_->heads.empty() ? 2 : 1;
  double passes =
      to_measure * static_cast<double>(task_->data.test.size() + task_->data.validation.size());
  if (options_.evaluate_training_set) {
    passes +=
        (to_measure + with_backward) * static_cast<double>(task_->evaluated_training_set.size());
  }
  return passes + (options_.recompute_statistics ? task_->statistics.passes() : 0);
}

Tensor Model::initial_weights() const {
  const Tensor& start = options_.start.weights;
  return start.defined() ? start.clone() : task_->initial_weights(options_.seed);
}

Tensor Model::initial_buffers() const {
  return initial_buffers_.defined() ? initial_buffers_.clone() : Tensor();
}

Network::Values Model::unpack(const Tensor& weights, const Tensor& buffers,
                              bool track_gradient) const {
  return task_->unpack(weights,
                       buffers.defined() ? buffers : moved_to(initial_buffers_, weights.device()),
                       track_gradient);
}

Score Model::differentiate(const Tensor& weights, const Tensor& buffers, const Examples& batch,
                           Mode mode, Tensor& gradient) const {
  if (task_->mlp) {
    return task_->mlp->pass(weights, batch.inputs[0], batch.targets[0], &gradient, mode.precision);
  }
  const c10::AutoGradMode tracking(true);
  const auto values = unpack(weights, buffers, /*track_gradient=*/true);
  Network::Result result;
  {
    const Autocast autocast(mode.precision, weights.device());
    result = task_->run(task_->training_call(), values, batch, mode.training, mode.seed);
  }
  for (ModelOutput& output : result.outputs) {
    if (!output.tensor.defined() || output.tensor.scalar_type() != at::kBFloat16) continue;
    output.tensor = output.tensor.to(at::kFloat);
  }
  std::vector<Scored> scores;
  const Tensor loss = task_->loss(result.outputs, batch, &scores, mode.factors);
  const auto gradients = gradients_of(loss, values.weights);
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const Tensor part =
        gradient.narrow(0, offset, values.weights[i].numel()).view(task_->shapes[i]);
    offset += part.numel();
    if (gradients[i].defined()) {
      part.copy_(gradients[i].to_dense());
    } else {
      part.zero_();
    }
  }
  const Tensor moved = task_->pack_buffers(result.buffers, weights.device());
  if (mode.training && moved.defined() && buffers.defined()) buffers.copy_(moved);
  return score_of(loss, scores);
}

Examples Model::training_batch(const Batch& batch) const {
  const RandomStream crops =
      RandomStream(options_.seed, batch.worker, Purpose::augmentation).branch(batch.step);
  Examples examples = task_->batch(task_->data.train, batch.examples, &crops);
  if (batch.flip_labels) {
    Tensor& labels = examples.targets.front();
    labels = labels.where(labels.lt(0), labels.neg().add_(*batch.flip_labels));
  }
  return examples;
}

Score Model::gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const {
  const RandomStream dropout(options_.seed, batch.worker, Purpose::dropout);
  const Examples examples = training_batch(batch);
  const auto counts = task_->counts(examples);
  const double labels = std::accumulate(counts.begin(), counts.end(), 0.0);
  Score score;
  if (task_->own_loss && labels == 0) {
    // Its mean would be 0 / 0.
    gradient.zero_();
    score = score_of(gradient.new_zeros({}), {});
  } else {
    score = differentiate(
        weights, batch.buffers, sent_to(weights.device(), examples),
        {.training = true, .seed = dropout.bits(batch.step), .precision = options_.precision},
        gradient);
  }
  if (labels != static_cast<double>(batch.examples.size())) score.labels = labels;
  return score;
}

void Model::prepare_for(c10::Device gpu) const {
  if (task_->network) task_->network->prepare_for(gpu);
}

Objective::Pieces Model::gradient_in_pieces(const Tensor& weights, const Batch& batch) const {
  if (!task_->mlp || options_.precision != Precision::float32) return {};
  return [this, &weights, examples = training_batch(batch)](kernels::Consumer& consumer) {
    return task_->mlp->pass(weights, examples.inputs[0], examples.targets[0], consumer);
  };
}

std::vector<ModelOutput> Model::predict(const ModelState& state, const Examples& batch,
                                        std::uint64_t seed) const {
  const c10::AutoGradMode tracking(false);
  const auto outputs_of = [&](const Tensor& weights,
                              const Tensor& buffers) -> std::vector<ModelOutput> {
    if (task_->mlp) {
      return {{.name = "", .tensor = task_->mlp->logits(weights, batch.inputs[0])}};
    }
    return task_->run(*task_->predicting, unpack(weights, buffers, false), batch, false, seed)
        .outputs;
  };
  if (state.members.empty()) return outputs_of(state.weights, state.buffers);
  std::vector<std::vector<ModelOutput>> members;
  members.reserve(state.members.size());
  for (const auto& [weights, buffers] : members_of(state)) {
    members.push_back(outputs_of(weights, buffers));
  }
  std::vector<ModelOutput> blended = members.front();
  for (ModelOutput& output : blended) output.tensor = Tensor();
  for (const OutputHead& head : task_->blending_heads(members.front())) {
    std::vector<Tensor> all;
    all.reserve(members.size());
    for (const auto& member : members) all.push_back(member.at(head.output).tensor);
    blended[head.output].tensor = head.blend(all);
  }
  return blended;
}

void Model::score(const ModelState& state, const Examples& batch, std::uint64_t seed,
                  Totals& totals) const {
  const c10::AutoGradMode tracking(false);
  const auto count = static_cast<double>(batch.inputs[0].size(0));
  if (task_->mlp && state.members.empty() && totals.recorded == nullptr) {
    Score mean = task_->mlp->pass(state.weights, batch.inputs[0], batch.targets[0], nullptr);
    if (mean.on_card.defined()) mean = read_scores({mean.on_card}).front();
    MetricSum& sum = totals.heads.front();
    sum.count += count;
    sum.loss += mean.loss * count;
    sum.correct += std::round(mean.accuracy * count);
    return;
  }
  if (const double labels = task_->own_loss ? task_->counts(batch).front() : 0; labels > 0) {
    // Such a loss cannot be given a mean prediction, so each member is scored.
    for (const auto& [weights, buffers] : members_of(state)) {
      const auto values = unpack(weights, buffers, false);
      const auto result = task_->run(*task_->own_loss, values, batch, false, seed);
      totals.own.count += labels;
      totals.own.loss += labels * task_->loss(result.outputs, batch).item<double>();
    }
  }
  if (task_->heads.empty()) return;
  const auto outputs = predict(state, batch, seed);
  for (std::size_t i = 0; i < task_->heads.size(); ++i) {
    const OutputHead& head = task_->heads[i];
    const Scored scored = head.score(outputs.at(head.output).tensor, batch.targets[head.target]);
    totals.heads[i].add(scored);
    if (&head == totals.recorded)
      totals.by_example.push_back(sums_by_example(scored, batch.inputs[0].size(0)));
  }
}

template <class Visit>
void Model::for_each_batch(const Split& split, c10::Device device, Visit visit) const {
  const std::int64_t step = task_->evaluation_batch();
  for (std::int64_t first = 0; first < split.size(); first += step) {
    const auto examples = consecutive(first, std::min(first + step, split.size()));
    visit(sent_to(device, task_->batch(split, examples)), static_cast<std::uint64_t>(first));
  }
}

std::vector<OutputHead::Reading> Model::readings(const Totals& totals) const {
  const auto& heads = task_->heads;
  const bool several = task_->data.train.targets.size() > 1;
  std::vector<OutputHead::Reading> all{
      {.metric = {.name = "loss",
                  .description = "The outputs' weighted losses on {}, summed",
                  .better = Metric::Better::lower}}};
  for (std::size_t i = 0; i < heads.size(); ++i) {
    auto own = heads[i].readings(totals.heads[i]);
    if (!several) all.front().metric = own.front().metric;
    all.front().value += heads[i].weight * own.front().value;
    if (several) {
      for (auto& reading : own) reading.metric.name.insert(0, heads[i].name + '_');
    }
    all.insert(all.end(), own.begin() + (several && !task_->own_loss ? 0 : 1), own.end());
  }
  if (task_->own_loss) {
    all.front() = {.metric = {.name = "loss",
                              .description = "Mean of the model's own loss on {}",
                              .better = Metric::Better::lower},
                   .value = totals.own.loss / totals.own.count};
  }
  return all;
}

Model::Totals Model::measure(const ModelState& state, const Split& split,
                             const OutputHead* recorded) const {
  Totals totals{.heads = std::vector<MetricSum>(task_->heads.size()), .recorded = recorded};
  for_each_batch(split, state.weights.device(), [&](const Examples& batch, std::uint64_t seed) {
    score(state, batch, seed, totals);
  });
  return totals;
}

Tensor Model::sums_in_own_batches(const ModelState& state, const Split& split,
                                  const Tensor& groups) const {
  const Tensor order = groups.argsort(/*stable=*/true, 0, /*descending=*/false);
  const Tensor sizes = groups.bincount();
  Tensor sums = at::zeros({sizes.numel(), 2}, at::kDouble);
  const auto* next = order.const_data_ptr<std::int64_t>();
  for (std::int64_t group = 0; group < sizes.numel(); ++group) {
    const std::int64_t size = sizes.const_data_ptr<std::int64_t>()[group];
    if (size == 0) continue;
    std::vector<std::int64_t> examples(next, next + size);
    next += size;
    // A model's own loss may fail on a batch of one. Each example twice has the same mean.
    if (size % task_->evaluation_batch() == 1) {
      examples.resize(2 * examples.size());
      std::copy(next - size, next, examples.begin() + size);
    }
    const Totals totals = measure(state, split.only(examples));
    const double count = task_->own_loss ? totals.own.count : totals.heads.front().count;
    if (count == 0) continue;
    sums[group][0] = count;
    sums[group][1] = count * readings(totals).front().value;
  }
  return sums;
}

double Model::gradient_norm(const ModelState& state, const Split& split) const {
  std::vector<double> totals;
  if (task_->mlp) {
    totals = {static_cast<double>(split.size())};
  } else {
    for_each_batch(split, c10::kCPU, [&](const Examples& batch, std::uint64_t /*seed*/) {
      const auto counts = task_->counts(batch);
      totals.resize(counts.size());
      std::ranges::transform(totals, counts, totals.begin(), std::plus());
    });
  }
  Tensor sum = kernels::blank_like(state.weights).zero_();
  Tensor part = kernels::blank_like(state.weights);
  for_each_batch(split, state.weights.device(), [&](const Examples& batch, std::uint64_t seed) {
    auto shares = task_->counts(batch);
    std::ranges::transform(shares, totals, shares.begin(), [](double count, double total) {
      return count == 0 ? 0 : count / total;
    });
    if (std::ranges::max(shares) == 0) return;
    Mode mode{.seed = seed};
    if (shares.size() > 1) mode.factors = shares;
    differentiate(state.weights, state.buffers, batch, mode, part);
    kernels::add_scaled(sum, part, shares.size() > 1 ? 1 : shares.front());
  });
  return kernels::norm(sum);
}

ModelState Model::calibrated(ModelState model) const {
  if (!options_.recompute_statistics || task_->statistics.examples == 0) return model;
  const Tensor running =
      model.buffers.defined() ? model.buffers : moved_to(initial_buffers_, model.weights.device());
  model.buffers = with_recomputed_statistics(*task_, model.weights, running);
  model.member_buffers.clear();
  for (const Tensor& weights : model.members) {
    model.member_buffers.push_back(with_recomputed_statistics(*task_, weights, running));
  }
  return model;
}

std::vector<double> Model::evaluate(const Tensor& weights) const {
  return evaluate_model({.weights = weights});
}

Model::GroupedValues Model::evaluate_groups(const ModelState& model, const Groups& groups) const {
  GroupedValues result;
  std::vector<double>& values = result.values;
  for (const Split* split : {&task_->data.test, &task_->data.validation}) {
    if (split->empty()) continue;
    const auto own = groups.find(split == &task_->data.test ? "test" : "val");
    const Totals totals = measure(model, *split, own == groups.end() ? nullptr : group_head());
    for (const OutputHead::Reading& reading : readings(totals)) values.push_back(reading.value);
    if (own == groups.end()) continue;
    const auto& [set, of_examples] = *own;
    result.sums[set] = totals.recorded == nullptr
                           ? sums_in_own_batches(model, *split, of_examples)
                           : at::zeros({of_examples.max().item<std::int64_t>() + 1, 2}, at::kDouble)
                                 .index_add_(0, of_examples, at::cat(totals.by_example));
  }
  if (options_.evaluate_training_set) {
    const Split& split = task_->evaluated_training_set;
    values.insert(values.end(),
                  {readings(measure(model, split)).front().value, gradient_norm(model, split)});
  }
  return result;
}

}  // namespace parasol
