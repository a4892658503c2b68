#include "experiments/models/task/task.hpp"

#include <algorithm>

#include <ATen/ops/cat.h>
#include <c10/core/AutogradState.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>
#include <torch/csrc/autograd/autograd.h>

#include "optimizers/devices/transfer.hpp"

namespace parasol {

Network::Request Call::request(const Examples& batch, bool training, std::uint64_t seed) const {
  Network::Request request{.method = method, .arguments = {}, .training = training, .seed = seed};
  for (const Argument& argument : arguments) {
    // A model may change its input in place, and an ensemble's members get the same one.
    request.arguments[argument.name] =
        (argument.is_target ? batch.targets : batch.inputs).at(argument.array).clone();
  }
  return request;
}

Examples Task::batch(const Split& split, std::span<const std::int64_t> examples,
                     const RandomStream* random) const {
  Examples ready = split.gather(examples);
  if (random != nullptr) {
    augmentation.apply_at_random(ready, *random);
  } else {
    augmentation.apply_for_evaluation(ready);
  }
  for (std::size_t i = 0; i < ready.inputs.size(); ++i) {
    ready.inputs[i] = split.inputs[i].standardised(ready.inputs[i]);
  }
  return ready;
}

Examples Task::mixed_batch(std::int64_t first, std::int64_t end) const {
  const RandomStream shuffle(0, 1, Purpose::evaluation_subset);
  const std::int64_t size = data.train.size();
  auto examples = consecutive(first, end);
  for (std::int64_t& example : examples) example = shuffle.permuted(example % size, size);
  return batch(data.train, examples);
}

std::int64_t Task::evaluation_batch() const {
  constexpr double roomy_bytes = 32e6;
  if (mlp) return 1000;
  return static_cast<std::int64_t>(std::clamp(roomy_bytes / bytes_per_example, 2.0, 256.0));
}

Tensor Task::initial_weights(std::int64_t seed) const {
  if (spec) return spec->initial_weights(seed);
  std::vector<Tensor> parts;
  for (const auto& [key, weight] : network->weights())
    parts.push_back(weight.detach().reshape({-1}));
  return at::cat(parts);
}

Tensor Task::initial_buffers() const {
  if (!network) return {};
  std::vector<Tensor> buffers;
  for (const auto& [key, buffer] : network->buffers()) buffers.push_back(buffer);
  return pack_buffers(buffers);
}

Network::Values Task::unpack(const Tensor& weights, const Tensor& buffers,
                             bool track_gradient) const {
  Network::Values values;
  std::int64_t offset = 0;
  for (const Shape& shape : shapes) {
    const std::int64_t size = c10::multiply_integers(shape);
    values.weights.push_back(weights.narrow(0, offset, size).view(shape).variable_data());
    values.weights.back().set_requires_grad(track_gradient);
    offset += size;
  }
  if (!network) return values;
  for (const auto& [key, buffer] : network->on(weights.device()).buffers()) {
    values.buffers.push_back(buffer);
  }
  offset = 0;
  for (const std::size_t index : moving_buffers) {
    Tensor& buffer = values.buffers[index];
    const Tensor stored = buffers.narrow(0, offset, buffer.numel()).view(buffer.sizes());
    offset += buffer.numel();
    buffer = (buffer.is_floating_point() ? stored : stored.round())
                 .to(buffer.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
  }
  return values;
}

Tensor Task::pack_buffers(const std::vector<Tensor>& buffers, c10::Device device) const {
  std::vector<Tensor> parts;
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const auto& [key, initial] = network->on(device).buffers()[index];
    const bool moves = std::ranges::binary_search(moving_buffers, index);
    if (buffers[index].sizes() != initial.sizes()) {
      throw ModelError(
          fmt::format("it resizes the buffer {}: give that its full size at once", key));
    }
    if (!moves && !buffers[index].is_same(initial)) {
      throw ModelError(
          fmt::format("it changes the buffer {} only at times: do so in every step", key));
    }
    if (moves) parts.push_back(buffers[index].detach().to(at::kDouble).reshape({-1}));
  }
  return parts.empty() ? Tensor() : at::cat(parts);
}

Network::Result Task::run(const Call& call, const Network::Values& values, const Examples& batch,
                          bool training, std::uint64_t seed) const {
  const Network& here = network->on(batch.inputs.front().device());
  Network::Result result = here.run(values, call.request(batch, training, seed));
  if (call.method != "forward") return result;
  for (std::size_t i = 0; i < std::min(output_names.size(), result.outputs.size()); ++i) {
    result.outputs[i].name = output_names[i];
  }
  return result;
}

Tensor Task::loss(const std::vector<ModelOutput>& outputs, const Examples& batch,
                  std::vector<Scored>* scores, std::span<const double> factors) const {
  if (own_loss) {
    auto found = std::ranges::find(outputs, "loss", &ModelOutput::name);
    if (found == outputs.end() && loss_output < outputs.size()) {
      found = outputs.begin() + static_cast<std::ptrdiff_t>(loss_output);
    }
    if (found == outputs.end() || !found->tensor.defined() || found->tensor.numel() != 1) {
      throw ModelError(fmt::format("{}() does not return one number: return the batch's mean loss",
                                   own_loss->method));
    }
    return found->tensor.reshape({});
  }
  Tensor sum;
  for (std::size_t i = 0; i < heads.size(); ++i) {
    const OutputHead& head = heads[i];
    const Scored scored = head.score(outputs.at(head.output).tensor, batch.targets[head.target]);
    if (scores != nullptr) scores->push_back(scored);
    const Tensor part = scored.mean_loss.mul(head.weight * (factors.empty() ? 1 : factors[i]));
    sum = sum.defined() ? sum.add(part) : part;
  }
  return sum;
}

std::vector<double> Task::counts(const Examples& batch) const {
  if (own_count) return {own_count->of(batch)};
  if (own_loss || mlp || !counts_labels) return {static_cast<double>(batch.inputs[0].size(0))};
  std::vector<double> found;
  found.reserve(heads.size());
  for (const OutputHead& head : heads) found.push_back(head.count_labels(batch));
  return found;
}

std::vector<OutputHead> Task::blending_heads(const std::vector<ModelOutput>& outputs) const {
  std::vector<OutputHead> found = heads;
  for (std::size_t i = 0; heads.empty() && i < outputs.size(); ++i) {
    if (!outputs[i].tensor.defined() || !outputs[i].tensor.is_floating_point()) continue;
    found.push_back({.name = outputs[i].name, .output = i, .loss = Loss::mse});
  }
  return found;
}

std::vector<std::pair<Tensor, Tensor>> members_of(const ModelState& state) {
  if (state.members.empty()) return {{state.weights, state.buffers}};
  std::vector<std::pair<Tensor, Tensor>> members;
  members.reserve(state.members.size());
  for (std::size_t i = 0; i < state.members.size(); ++i) {
    members.emplace_back(state.members[i],
                         state.member_buffers.empty() ? state.buffers : state.member_buffers.at(i));
  }
  return members;
}

Examples sent_to(c10::Device device, Examples batch) {
  for (Tensor& input : batch.inputs) input = moved_to(input, device);
  for (Tensor& target : batch.targets) target = moved_to(target, device);
  return batch;
}

std::vector<Tensor> gradients_of(const Tensor& loss, const std::vector<Tensor>& leaves) {
  if (!loss.requires_grad()) return std::vector<Tensor>(leaves.size());
  // Autograd would otherwise take all workers' backward passes on one thread for each GPU.
  c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
  return torch::autograd::grad({loss}, leaves, {}, /*retain_graph=*/false, /*create_graph=*/false,
                               /*allow_unused=*/true);
}

}  // namespace parasol
