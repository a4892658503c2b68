#include "experiments/models/model.hpp"

#include <algorithm>
#include <cmath>

#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/random.hpp"

namespace parasol {
namespace {

/// To a card the copy is only queued, so the host prepares the next batch while the card computes.
Examples sent_to(c10::Device device, Examples batch) {
  for (Tensor& input : batch.inputs) input = moved_to(input, device);
  for (Tensor& target : batch.targets) target = moved_to(target, device);
  return batch;
}

/// The accuracy is that of the first head with classes.
Score score_of(const Tensor& loss, const std::vector<Scored>& heads) {
  const Tensor exact = loss.detach().to(at::kDouble);
  const auto first =
      std::ranges::find_if(heads, [](const Scored& head) { return head.correct.defined(); });
  return Score::of(
      at::stack({exact, first == heads.end() ? exact.new_full({}, Score().accuracy)
                                             : first->correct.div(first->count.clamp_min(1))}));
}

}  // namespace

Model::Model(std::shared_ptr<const Task> task, Options options)
    : task_(std::move(task)),
      options_(std::move(options)),
      initial_buffers_(options_.start.buffers.defined() ? options_.start.buffers
                                                        : task_->initial_buffers()) {
  info_.shapes = task_->shapes;
  for (const Shape& shape : info_.shapes) info_.parameters += c10::multiply_integers(shape);
  info_.examples = task_->data.train.size();

  const auto columns = readings({.heads = std::vector<Tally>(task_->heads.size())});
  const auto add = [&](const char* prefix, const char* set, std::size_t count) {
    for (const auto& [metric, value] : std::span(columns).first(count)) {
      info_.metrics.push_back({.name = prefix + metric.name,
                               .description = fmt::format(fmt::runtime(metric.description), set)});
    }
  };
  add("test_", "the test set", columns.size());
  info_.target_metric = task_->data.train.targets.size() == 1 ? columns.size() - 1 : 0;
  info_.higher_is_better = is_higher_better(info_.metrics[info_.target_metric].name);
  if (!task_->data.validation.empty()) add("val_", "the validation set", columns.size());
  if (options_.evaluate_training_set) {
    add("train_", "the training set", 1);
    info_.metrics.push_back(
        {.name = "grad_norm", .description = "Euclidean norm of that loss's gradient"});
  }
}

std::int64_t Model::evaluation_batch() const {
  constexpr double roomy_bytes = 32e6;
  if (task_->mlp) return 1000;
  return static_cast<std::int64_t>(std::clamp(roomy_bytes / task_->bytes_per_example, 2.0, 256.0));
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
  const Tensor loss = task_->loss(result.outputs, batch, scores);
  const auto slopes = gradients_of(loss, values.weights);
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    const Tensor part =
        gradient.narrow(0, offset, values.weights[i].numel()).view(task_->shapes[i]);
    offset += part.numel();
    if (slopes[i].defined()) {
      part.copy_(slopes[i].to_dense());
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
  return task_->batch(task_->data.train, batch.examples, &crops);
}

Score Model::gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const {
  const RandomStream dropout(options_.seed, batch.worker, Purpose::dropout);
  return differentiate(
      weights, batch.buffers, sent_to(weights.device(), training_batch(batch)),
      {.training = true, .seed = dropout.bits(batch.step), .precision = options_.precision},
      gradient);
}

void Model::prepare_for(c10::Device card) const {
  if (task_->network) task_->network->prepare_for(card);
}

bool Model::gives_pieces() const { return task_->mlp && options_.precision == Precision::float32; }

Score Model::gradient_in_pieces(const Tensor& weights, const Batch& batch,
                                kernels::Consumer& consumer) const {
  const Examples examples = training_batch(batch);
  return task_->mlp->pass(weights, examples.inputs[0], examples.targets[0], consumer);
}

std::vector<ModelOutput> Model::predict(const ModelState& state, const Examples& batch,
                                        std::uint64_t seed) const {
  const c10::AutoGradMode tracking(false);
  const auto outputs_of = [&](const Tensor& weights) -> std::vector<ModelOutput> {
    if (task_->mlp) {
      return {{.name = "", .tensor = task_->mlp->logits(weights, batch.inputs[0])}};
    }
    return task_->run(*task_->predicting, unpack(weights, state.buffers, false), batch, false, seed)
        .outputs;
  };
  if (state.members.empty()) return outputs_of(state.weights);
  std::vector<std::vector<ModelOutput>> members;
  members.reserve(state.members.size());
  for (const Tensor& weights : state.members) members.push_back(outputs_of(weights));
  std::vector<ModelOutput> blended = members.front();
  for (ModelOutput& output : blended) output.tensor = Tensor();
  for (const Head& head : task_->blending_heads(members.front())) {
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
  if (task_->mlp && state.members.empty()) {
    Score mean = task_->mlp->pass(state.weights, batch.inputs[0], batch.targets[0], nullptr);
    if (mean.on_card.defined()) mean = read_scores({mean.on_card}).front();
    Tally& tally = totals.heads.front();
    tally.count += count;
    tally.loss += mean.loss * count;
    tally.correct += std::round(mean.accuracy * count);
    return;
  }
  if (task_->own_loss) {
    // Such a loss cannot be given a mean prediction, so each member is scored.
    for (const Tensor& weights :
         state.members.empty() ? std::vector{state.weights} : state.members) {
      const auto values = unpack(weights, state.buffers, false);
      const auto result = task_->run(*task_->own_loss, values, batch, false, seed);
      totals.own.count += count;
      std::vector<Scored> none;
      totals.own.loss += count * task_->loss(result.outputs, batch, none).item<double>();
    }
  }
  if (task_->heads.empty()) return;
  const auto outputs = predict(state, batch, seed);
  for (std::size_t i = 0; i < task_->heads.size(); ++i) {
    const Head& head = task_->heads[i];
    totals.heads[i].add(head.score(outputs.at(head.output).tensor, batch.targets[head.target]));
  }
}

template <class Visit>
void Model::for_each_batch(const Split& split, c10::Device device, Visit visit) const {
  const std::int64_t step = evaluation_batch();
  for (std::int64_t first = 0; first < split.size(); first += step) {
    const auto examples = consecutive(first, std::min(first + step, split.size()));
    visit(sent_to(device, task_->batch(split, examples)), static_cast<std::uint64_t>(first));
  }
}

std::vector<Head::Reading> Model::readings(const Totals& totals) const {
  const auto& heads = task_->heads;
  const bool several = task_->data.train.targets.size() > 1;
  std::vector<Head::Reading> all{
      {.metric = {.name = "loss", .description = "The outputs' weighted losses on {}, summed"}}};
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
    all.front() = {.metric = {.name = "loss", .description = "Mean of the model's own loss on {}"},
                   .value = totals.own.loss / totals.own.count};
  }
  return all;
}

std::vector<Head::Reading> Model::measure(const ModelState& state, const Split& split) const {
  Totals totals{.heads = std::vector<Tally>(task_->heads.size())};
  for_each_batch(split, state.weights.device(), [&](const Examples& batch, std::uint64_t seed) {
    score(state, batch, seed, totals);
  });
  return readings(totals);
}

double Model::gradient_norm(const ModelState& state, const Split& split) const {
  Tensor sum = kernels::blank_like(state.weights).zero_();
  Tensor part = kernels::blank_like(state.weights);
  for_each_batch(split, state.weights.device(), [&](const Examples& batch, std::uint64_t seed) {
    differentiate(state.weights, state.buffers, batch, {.seed = seed}, part);
    const auto count = static_cast<double>(batch.inputs[0].size(0));
    kernels::add_scaled(sum, part, count / static_cast<double>(split.size()));
  });
  return kernels::norm(sum);
}

std::vector<double> Model::evaluate(const Tensor& weights) const {
  return evaluate_model({.weights = weights});
}

std::vector<double> Model::evaluate_model(const ModelState& model) const {
  std::vector<double> values;
  for (const Split* split : {&task_->data.test, &task_->data.validation}) {
    if (split->empty()) continue;
    for (const Head::Reading& reading : measure(model, *split)) values.push_back(reading.value);
  }
  if (options_.evaluate_training_set) {
    const Split& split = task_->evaluated_training_set;
    values.insert(values.end(), {measure(model, split).front().value, gradient_norm(model, split)});
  }
  return values;
}

const Model* as_model(const Objective& objective) { return dynamic_cast<const Model*>(&objective); }

}  // namespace parasol
