#include "experiments/models/rehearsal.hpp"

#include <algorithm>

#include <ATen/ops/rand.h>
#include <c10/core/GradMode.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/function.h>

#include "experiments/models/allocation_meter.hpp"
#include "experiments/models/private_random.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// A larger buffer that a step leaves alone, such as a table of positions, is not worth sending.
constexpr std::int64_t small_buffer = 1 << 14;

/// All buffers are copies, since it is not yet known which change.
Network::Values fresh_values(const Task& task, const Tensor& weights) {
  Network::Values values = task.unpack(weights, task.initial_buffers(), /*track_gradient=*/true);
  for (Tensor& buffer : values.buffers) buffer = buffer.clone();
  return values;
}

template <class Work>
auto attempt(const Task& task, const Call& call, const Examples& batch, Work work) {
  try {
    return work();
  } catch (const InputError&) {
    throw;
  } catch (...) {
    const std::string cause = describe_current_exception();
    std::vector<std::string> given;
    for (const auto& [name, tensor] : call.request(batch, false, 0).arguments) {
      given.push_back(describe_tensor(name, tensor));
    }
    throw InputError("{} fails on {} from {}: {}; correct the model, {} or data.input-type",
                     task.name, fmt::join(given, " and "), task.data.train.inputs.front().origin,
                     cause.substr(0, cause.find('\n')),
                     task.data.kind == Dataset::Kind::table ? "data.features" : "data.shape");
  }
}

struct Step {
  Network::Result result;
  std::vector<Tensor> gradients;
  double bytes = 0;
};

Step take_step(const Task& task, const Tensor& weights, const Examples& batch, bool training) {
  const c10::AutoGradMode tracking(training);
  const auto values = fresh_values(task, weights);
  std::vector<Scored> scores;
  const AllocationMeter meter;
  Step step{.result = task.run(task.training_call(), values, batch, training), .gradients = {}};
  const Tensor loss = task.loss(step.result.outputs, batch, scores);
  step.bytes = meter.bytes();
  step.gradients = gradients_of(loss, values.weights);
  return step;
}

void find_moving_buffers(Task& task, const std::vector<Tensor>& after) {
  for (std::size_t index = 0; index < after.size(); ++index) {
    const auto& [name, initial] = task.network->buffers()[index];
    const bool changed = after[index].sizes() != initial.sizes() || after[index]._version() > 0 ||
                         !after[index].to(initial.scalar_type()).allclose(initial, 0, 0, true);
    const bool averages = !initial.is_complex() && initial.isfinite().all().item<bool>();
    if (changed && !averages) {
      throw InputError(
          "the buffer {} of {} starts at a value that cannot be averaged: make it finite", name,
          task.name);
    }
    if (changed || (averages && initial.numel() <= small_buffer)) {
      task.moving_buffers.push_back(index);
    }
  }
}

void note_unused_weights(Task& task, const std::vector<Tensor>& gradients) {
  const auto unused = std::ranges::count(gradients, false, &Tensor::defined);
  if (unused == std::ssize(gradients)) {
    throw InputError("the loss depends on no weight of {}: remove detach() or no_grad", task.name);
  }
  if (unused == 0) return;
  const auto first = std::ranges::find(gradients, false, &Tensor::defined) - gradients.begin();
  task.warnings.push_back(fmt::format(
      "{} and {} more tensors take no part in the loss, and only weight decay moves them: freeze "
      "them with requires_grad_(False) unless other batches use them",
      task.network->weights()[static_cast<std::size_t>(first)].name, unused - 1));
}

void note_probabilities(Task& task, const std::vector<ModelOutput>& outputs) {
  for (const Head& head : task.heads) {
    if (task.own_loss || !head.classifies()) continue;
    const auto last = outputs.at(head.output).tensor.grad_fn();
    if (last && (last->name().starts_with("Softmax") || last->name().starts_with("Sigmoid"))) {
      task.warnings.push_back(fmt::format(
          "{} ends in a softmax or sigmoid, which its loss applies again: return the logits",
          task.name));
    }
  }
}

void note_fixed_mode(Task& task, const Network::Result& evaluated) {
  if (task.blueprint) return;
  if (const auto fixed = task.network->operator_with_fixed_mode(); !fixed.empty()) {
    task.warnings.push_back(fmt::format(
        "{} has its {} frozen in one mode for training and evaluation, as tracing leaves it: write "
        "it with parasol.save_model(module, path), and pass self.training to functions",
        task.name, fixed));
  } else if (evaluated.drew_random_numbers) {
    task.warnings.push_back(
        fmt::format("{} draws random numbers in evaluation: if that is dropout, write it with "
                    "parasol.save_model(module, path) rather than by tracing",
                    task.name));
  }
}

}  // namespace

Examples sample_batch(const Task& task, std::int64_t size, bool training) {
  auto examples = consecutive(0, size);
  for (std::int64_t& example : examples) example %= task.data.train.size();
  const RandomStream crops(0, 0, Purpose::augmentation);
  return task.batch(task.data.train, examples, training ? &crops : nullptr);
}

std::vector<ModelOutput> try_predicting(const Task& task, const Examples& batch) {
  const c10::AutoGradMode tracking(false);
  return attempt(task, task.exported_call(), batch, [&] {
    return task.run(task.exported_call(), fresh_values(task, task.initial_weights(0)), batch, false)
        .outputs;
  });
}

void rehearse(Task& task) {
  const Tensor weights = task.initial_weights(0);
  const auto step_on = [&](std::int64_t size, bool training) {
    const Examples batch = sample_batch(task, size, training);
    return attempt(task, task.training_call(), batch,
                   [&] { return take_step(task, weights, batch, training); });
  };
  // After a draw, seeding again with the same number shows too.
  at::rand({1});
  const Tensor shared_before = shared_random_state();
  const Step two = step_on(2, true);
  const Step three = step_on(3, true);
  const Step evaluation = step_on(2, false);
  task.bytes_per_example = std::max(three.bytes - two.bytes, 1.0);
  // An evaluation's last batch may be one example, whatever the batch size.
  if (!task.own_loss) step_on(1, false);
  try {
    take_step(task, weights, sample_batch(task, 1, true), true);
  } catch (const ModelError& error) {
    task.needs_two_examples = error.what();
  }
  find_moving_buffers(task, three.result.buffers);

  note_unused_weights(task, three.gradients);
  note_probabilities(task, three.result.outputs);
  note_fixed_mode(task, evaluation.result);
  if (!three.result.lost_attribute.empty()) {
    task.warnings.push_back(fmt::format(
        "{} sets self.{}, which is forgotten after each step: make it a buffer to keep it",
        task.name, three.result.lost_attribute));
  }
  if (!shared_random_state().equal(shared_before)) {
    task.warnings.push_back(fmt::format(
        "{} uses the generator that all threads share, as torch.manual_seed does, so that call has "
        "no effect on dropout or may not repeat: remove it",
        task.name));
  }
}

std::string describe_tensor(const std::string& name, const Tensor& tensor) {
  return fmt::format("{}{}{} {}", name, name.empty() ? "" : " ",
                     c10::getDtypeNames(tensor.scalar_type()).first, shape_text(tensor.sizes()));
}

}  // namespace parasol
