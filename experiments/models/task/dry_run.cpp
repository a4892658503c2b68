#include "experiments/models/task/dry_run.hpp"

#include <algorithm>
#include <set>

#include <c10/core/GradMode.h>
#include <fmt/ranges.h>
#include <torch/csrc/autograd/function.h>

#include "experiments/models/kernels/allocation_meter.hpp"
#include "experiments/models/kernels/operation_count.hpp"
#include "experiments/models/kernels/private_random.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// A larger buffer that a step leaves alone, such as a table of positions, is not worth sending.
constexpr std::int64_t small_buffer = 1 << 14;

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
  const c10::AutoGradMode tracking(true);
  const auto values = trial_values(task, weights);
  Step step;
  Tensor loss;
  step.bytes = bytes_kept_by([&] {
    step.result = task.run(task.training_call(), values, batch, training);
    loss = task.loss(step.result.outputs, batch);
  });
  if (training) step.gradients = gradients_of(loss, values.weights);
  return step;
}

/// The only output that is one number, as in (logits, loss), or else the first. It is chosen once,
/// since for a batch of one example a prediction may be one number too.
std::size_t find_loss_output(const Task& task, const Tensor& weights) {
  const c10::AutoGradMode tracking(false);
  const Examples batch = sample_batch(task, 2, /*training=*/true);
  const Network::Result result = attempt(task, task.training_call(), batch, [&] {
    return task.run(task.training_call(), trial_values(task, weights), batch, true);
  });
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < result.outputs.size(); ++i) {
    const Tensor& output = result.outputs[i].tensor;
    if (output.defined() && output.numel() == 1) places.push_back(i);
  }
  return places.size() == 1 ? places.front() : 0;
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

void find_unused_weights(Task& task, std::initializer_list<const Step*> steps) {
  const auto hidden = task.network->weights_behind_branches(task.training_call().method);
  std::set<std::size_t> places(hidden.begin(), hidden.end());
  bool any_used = false;
  for (const Step* step : steps) {
    for (std::size_t i = 0; i < step->gradients.size(); ++i) {
      any_used = any_used || step->gradients[i].defined();
      if (!step->gradients[i].defined()) places.insert(i);
    }
  }
  if (!any_used) {
    throw InputError("the loss depends on no weight of {}: remove detach() or no_grad", task.name);
  }
  task.maybe_unused.assign(places.begin(), places.end());
}

/// Each value that goes in or out counts too, since some models only look up or add.
double operations_per_example(const Task& task, const Tensor& weights) {
  const c10::AutoGradMode tracking(false);
  const Examples batch = sample_batch(task, 2, /*training=*/false);
  const auto values = trial_values(task, weights);
  Network::Result result;
  // In eval mode, PyTorch's transformer layers hide their products in one operator.
  double count =
      count_operations([&] { result = task.run(task.training_call(), values, batch, true); });
  for (const Tensor& input : batch.inputs) count += static_cast<double>(input.numel());
  for (const ModelOutput& output : result.outputs) {
    if (output.tensor.defined()) count += static_cast<double>(output.tensor.numel());
  }
  return count / 2;
}

bool ends_in_probabilities(const Task& task, const Step& step) {
  return !task.own_loss && std::ranges::any_of(task.heads, [&](const OutputHead& head) {
    const auto last = step.result.outputs.at(head.output).tensor.grad_fn();
    return head.classifies() && last &&
           (last->name().starts_with("Softmax") || last->name().starts_with("Sigmoid"));
  });
}

/// What would make a run's numbers wrong is a fault. What may be meant is a warning.
std::vector<std::string> find_faults(Task& task, const Tensor& weights, const Step& training,
                                     const Step& evaluation) {
  std::vector<std::string> faults;
  if (ends_in_probabilities(task, training) || ends_in_probabilities(task, evaluation)) {
    faults.push_back(fmt::format(
        "{} ends in a softmax or sigmoid, which its loss applies again: return the logits",
        task.name));
  }
  const bool draws = evaluation.result.drew_random_numbers;
  if (const auto fixed = task.network->operator_with_fixed_mode(); !fixed.empty()) {
    const bool in_training = draws || task.statistics.stuck_in_training;
    (in_training ? faults : task.warnings)
        .push_back(fmt::format(
            "{} has its {} frozen in one mode for training and evaluation, as tracing leaves it: "
            "write it with parasol.save_model(module, path), and pass self.training to functions",
            task.name, fixed));
  } else if (draws) {
    task.warnings.push_back(
        fmt::format("{} draws random numbers in evaluation: if that is dropout, write it with "
                    "parasol.save_model(module, path) rather than by tracing",
                    task.name));
  }
  if (training.result.lost_attribute.empty()) return faults;
  const Examples batch = sample_batch(task, 3, /*training=*/true);
  const std::string evolving = attempt(task, task.training_call(), batch, [&] {
    return task.network->evolving_attribute(trial_values(task, weights),
                                            trial_values(task, weights),
                                            task.training_call().request(batch, true, 0));
  });
  (evolving.empty() ? task.warnings : faults)
      .push_back(fmt::format(
          "{} sets self.{}, which is forgotten after each step: make it a buffer to keep it",
          task.name, evolving.empty() ? training.result.lost_attribute : evolving));
  return faults;
}

}  // namespace

Examples sample_batch(const Task& task, std::int64_t size, bool training) {
  auto examples = consecutive(0, size);
  for (std::int64_t& example : examples) example %= task.data.train.size();
  const RandomStream crops(0, 0, Purpose::augmentation);
  return task.batch(task.data.train, examples, training ? &crops : nullptr);
}

Network::Values trial_values(const Task& task, const Tensor& weights) {
  Network::Values values = task.unpack(weights, task.initial_buffers(), /*track_gradient=*/true);
  for (Tensor& buffer : values.buffers) buffer = buffer.clone();
  return values;
}

std::vector<ModelOutput> try_predicting(const Task& task, const Examples& batch) {
  const c10::AutoGradMode tracking(false);
  return attempt(task, task.exported_call(), batch, [&] {
    return task.run(task.exported_call(), trial_values(task, task.initial_weights(0)), batch, false)
        .outputs;
  });
}

void dry_run(Task& task, bool lenient) {
  const Tensor weights = task.initial_weights(0);
  const auto step_on = [&](std::int64_t size, bool training) {
    const Examples batch = sample_batch(task, size, training);
    return attempt(task, task.training_call(), batch,
                   [&] { return take_step(task, weights, batch, training); });
  };
  std::optional<SharedRandomWatch> shared_random;
  if (!task.spec) shared_random.emplace();
  if (task.own_loss) task.loss_output = find_loss_output(task, weights);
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

  find_unused_weights(task, {&two, &three});
  const Examples tried = sample_batch(task, 2, /*training=*/false);
  attempt(task, task.training_call(), tried, [&] {
    task.operations_per_example = operations_per_example(task, weights);
    task.statistics = find_running_statistics(task);
  });

  if (task.spec) return;
  for (const std::string& fault : find_faults(task, weights, three, evaluation)) {
    if (!lenient) throw InputError("{}, or if this is meant, add --model.lenient", fault);
    task.warnings.push_back(fault);
  }
  if (shared_random->was_used()) {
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
