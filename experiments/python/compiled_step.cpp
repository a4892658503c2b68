#include "experiments/python/compiled_step.hpp"

#include <algorithm>
#include <array>

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/ops/randperm.h>
#include <torch/csrc/inductor/aoti_runner/model_container_runner_cpu.h>

#include "experiments/models/kernels/fast_products.hpp"
#include "experiments/models/kernels/private_random.hpp"
#include "optimizers/kernels/offset_consumer.hpp"

namespace parasol::python {
namespace {

constexpr std::array distribution_names{"bernoulli", "uniform", "normal", "integers",
                                        "permutation"};

Tensor drawn(const Draw& draw) {
  const Tensor blank = at::empty_strided(draw.sizes, draw.strides, draw.type);
  switch (draw.distribution) {
    case Draw::Distribution::bernoulli:
      return blank.bernoulli_(draw.first);
    case Draw::Distribution::uniform:
      return blank.uniform_(draw.first, draw.second);
    case Draw::Distribution::normal:
      return blank.normal_(draw.first, draw.second);
    case Draw::Distribution::integers:
      return blank.random_(static_cast<std::int64_t>(draw.first),
                           static_cast<std::int64_t>(draw.second));
    case Draw::Distribution::permutation:
      break;
  }
  return at::randperm(blank.numel(), draw.type);
}

Draw draw_of(const py::handle& draw) {
  const auto name = draw.attr("distribution").cast<std::string>();
  return {.distribution = static_cast<Draw::Distribution>(
              std::ranges::find(distribution_names, name) - distribution_names.begin()),
          .first = draw.attr("first").cast<double>(),
          .second = draw.attr("second").cast<double>(),
          .sizes = draw.attr("sizes").cast<std::vector<std::int64_t>>(),
          .strides = draw.attr("strides").cast<std::vector<std::int64_t>>(),
          .type = draw.attr("dtype").cast<at::ScalarType>()};
}

std::vector<Tensor> tensors_in(const py::handle& list) {
  std::vector<Tensor> tensors;
  for (const py::handle tensor : list) tensors.push_back(from_python(tensor));
  return tensors;
}

std::shared_ptr<CompiledStep> load_step(std::string library, const py::list& fixed,
                                        const std::vector<std::int64_t>& sizes,
                                        const std::vector<std::size_t>& unused_places,
                                        const py::list& draws) {
  std::vector<WeightRange> used;
  std::vector<WeightRange> unused;
  std::int64_t first = 0;
  for (std::size_t place = 0; place < sizes.size(); first += sizes[place++]) {
    auto& ranges = std::ranges::binary_search(unused_places, place) ? unused : used;
    ranges.push_back({.first = first, .size = sizes[place]});
  }
  std::vector<Draw> own;
  for (const py::handle draw : draws) own.push_back(draw_of(draw));
  return std::make_shared<CompiledStep>(std::move(library), tensors_in(fixed), std::move(used),
                                        std::move(unused), std::move(own));
}

}  // namespace

CompiledStep::CompiledStep(std::string library, std::vector<Tensor> fixed,
                           std::vector<WeightRange> used, std::vector<WeightRange> unused,
                           std::vector<Draw> draws)
    : library_(std::move(library)),
      fixed_(std::move(fixed)),
      used_(std::move(used)),
      unused_(std::move(unused)),
      draws_(std::move(draws)) {}

CompiledStep::~CompiledStep() = default;

std::optional<std::vector<Tensor>> CompiledStep::gather(
    const std::vector<std::int64_t>& examples) const {
  if (rows_.parts.empty() || examples.size() != rows_.batch_size) return std::nullopt;
  const auto places = rows_.places.accessor<std::int64_t, 2>();
  std::vector<Tensor> batch;
  for (const Tensor& like : rows_.parts.front()) {
    const std::size_t column = batch.size();
    auto sizes = like.sizes().vec();
    sizes[0] = std::ssize(examples);
    const Tensor& gathered = batch.emplace_back(at::empty(sizes, like.scalar_type()));
    const std::size_t bytes = gathered.nbytes() / examples.size();
    auto* into = static_cast<char*>(gathered.data_ptr());
    for (const std::int64_t example : examples) {
      const Tensor& source = rows_.parts[static_cast<std::size_t>(places[example][0])][column];
      const std::int64_t row = places[example][1];
      // Python then says which index is wrong.
      if (row < 0 || row >= source.size(0)) return std::nullopt;
      const auto* from = static_cast<const char*>(source.const_data_ptr());
      into = std::copy_n(from + row * source.stride(0) * source.element_size(), bytes, into);
    }
  }
  return batch;
}

std::vector<Tensor> CompiledStep::call(std::vector<Tensor> inputs) const {
  std::unique_ptr<Runner> runner;
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    runner = std::make_unique<Runner>(library_, 1, /*run_single_threaded=*/true);
  } else {
    runner = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();
  std::vector<Tensor> outputs;
  try {
    outputs = runner->boxed_run(std::move(inputs));
  } catch (const std::runtime_error&) {
    return {};
  }
  lock.lock();
  idle_.push_back(std::move(runner));
  return outputs;
}

std::optional<CompiledStep::Outputs> CompiledStep::differentiate(const Tensor& weights,
                                                                 const Tensor& buffers,
                                                                 const std::vector<Tensor>& batch,
                                                                 std::uint64_t seed) const {
  std::vector<Tensor> inputs{weights};
  if (buffers.defined()) inputs.push_back(buffers);
  inputs.insert(inputs.end(), fixed_.begin(), fixed_.end());
  for (const Tensor& tensor : batch) inputs.push_back(tensor.contiguous());
  const PrivateRandom random(seed);
  for (const Draw& draw : draws_) inputs.push_back(drawn(draw));
  std::vector<Tensor> given = call(std::move(inputs));
  if (given.empty()) return std::nullopt;

  // One tensor can be another's gradient, and the optimizer may change it first.
  for (Tensor& tensor : given) {
    if (tensor.is_alias_of(weights)) tensor = tensor.clone();
  }
  Outputs outputs{.gradients = {}, .score = {}, .buffers = {}};
  std::size_t next = 0;
  for (const WeightRange& range : used_) {
    const Tensor& first = given.at(next++);
    outputs.gradients.push_back(first.numel() < range.size ? Gradient{first, given.at(next++)}
                                                           : Gradient{first.contiguous()});
  }
  const auto figures = given.at(next).accessor<double, 1>();
  const double labels = figures[2];
  outputs.score.labels = labels;
  if (labels != 0) {
    outputs.score.loss = figures[0];
    outputs.score.accuracy = figures[1] / labels;
  }
  if (buffers.defined()) outputs.buffers = given.back();
  return outputs;
}

std::optional<Score> CompiledStep::run(const Tensor& weights, const Tensor& buffers,
                                       const std::vector<Tensor>& batch, std::uint64_t seed,
                                       const Tensor& gradient) const {
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  const auto outputs = differentiate(weights, buffers, batch, seed);
  if (!outputs) return std::nullopt;
  if (buffers.defined()) buffers.copy_(outputs->buffers);
  // As in an eager step, -0 marks a tensor without a gradient, and -0 + 0 is 0.
  if (outputs->score.labels == 0) {
    gradient.fill_(-0.0);
    return outputs->score;
  }
  for (std::size_t i = 0; i < used_.size(); ++i) {
    float* own = gradient.data_ptr<float>() + used_[i].first;
    if (const auto& [left, right] = outputs->gradients[i]; right.defined()) {
      kernels::multiply(matrix_in(left), matrix_in(right), own);
    } else {
      std::copy_n(left.const_data_ptr<float>(), used_[i].size, own);
    }
    own[0] += 0.0F;
  }
  for (const WeightRange& range : unused_) range.of(gradient).fill_(-0.0);
  return outputs->score;
}

Objective::Pieces CompiledStep::run_in_pieces(const Tensor& weights, const Tensor& buffers,
                                              const std::vector<Tensor>& batch,
                                              std::uint64_t seed) const {
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  auto outputs = differentiate(weights, buffers, batch, seed);
  if (!outputs || outputs->score.labels == 0) return {};
  if (buffers.defined()) buffers.copy_(outputs->buffers);
  return [this, outputs = std::move(*outputs)](kernels::Consumer& consumer) {
    for (std::size_t i = 0; i < used_.size(); ++i) {
      kernels::OffsetConsumer of_tensor(consumer, used_[i].first);
      if (const auto& [left, right] = outputs.gradients[i]; right.defined()) {
        kernels::multiply(matrix_in(left), matrix_in(right), of_tensor);
      } else {
        of_tensor.take(0, left.const_data_ptr<float>(), used_[i].size);
      }
    }
    return outputs.score;
  };
}

void bind_compiled_step(py::module_& module) {
  py::class_<CompiledStep, std::shared_ptr<CompiledStep>>(module, "CompiledStep")
      .def(py::init(&load_step))
      .def("gather_from",
           [](CompiledStep& step, std::size_t batch_size, const py::list& parts,
              const py::handle& places) {
             TensorRows rows{.batch_size = batch_size, .parts = {}, .places = from_python(places)};
             for (const py::handle part : parts) rows.parts.push_back(tensors_in(part));
             step.gather_from(std::move(rows));
           })
      .def("run", [](const CompiledStep& step, const py::handle& weights, const py::handle& buffers,
                     const py::list& batch, std::uint64_t seed, const py::handle& gradient) {
        const auto state = tensors_in(py::make_tuple(weights, buffers, gradient));
        const auto tensors = tensors_in(batch);
        const py::gil_scoped_release unlocked;
        const auto score = step.run(state[0], state[1], tensors, seed, state[2]);
        return score ? std::optional(std::tuple(score->loss, score->accuracy, score->labels))
                     : std::nullopt;
      });
}

}  // namespace parasol::python
