#pragma once

// Runs what python/parasol/host/compiling/ has made. Nothing here needs the interpreter's lock.

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "experiments/python/interpreter.hpp"
#include "optimizers/layers.hpp"
#include "optimizers/objective.hpp"

namespace torch::inductor {
class AOTIModelContainerRunnerCpu;
}

namespace parasol::python {

/// Random numbers that the graph takes as an input.
struct Draw {
  enum class Distribution : std::uint8_t { bernoulli, uniform, normal, integers, permutation };

  Distribution distribution = Distribution::bernoulli;
  double first = 0;
  double second = 0;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  at::ScalarType type = at::kFloat;
};

/// Examples that are rows of tensors.
struct TensorRows {
  std::size_t batch_size = 0;
  /// Each part has tensors of the same types, whose rows are contiguous and equally long.
  std::vector<std::vector<Tensor>> parts;
  /// Each example's part, and its row there.
  Tensor places;
};

/// The graph takes the weights, any buffers, the fixed tensors, the batch and the draws. It gives
/// the gradient of each used tensor; the loss, the correct labels and the labels; and any buffers.
/// A gradient with too few elements is the left factor of a product, and the right one follows.
class CompiledStep {
 public:
  CompiledStep(std::string library, std::vector<Tensor> fixed, std::vector<WeightRange> used,
               std::vector<WeightRange> unused, std::vector<Draw> draws);
  ~CompiledStep();

  void gather_from(TensorRows rows) { rows_ = std::move(rows); }
  /// Empty if only Python can load that batch.
  std::optional<std::vector<Tensor>> gather(const std::vector<std::int64_t>& examples) const;

  /// As Objective::gradient(). Many threads may call it at once. Empty if the graph fails, as on
  /// a label out of range: its error names no cause, and the eager step's will.
  std::optional<Score> run(const Tensor& weights, const Tensor& buffers,
                           const std::vector<Tensor>& batch, std::uint64_t seed,
                           const Tensor& gradient) const;
  /// As Objective::gradient_in_pieces(), if it uses_all_tensors(). That saves a copy.
  Objective::Pieces run_in_pieces(const Tensor& weights, const Tensor& buffers,
                                  const std::vector<Tensor>& batch, std::uint64_t seed) const;
  bool uses_all_tensors() const { return unused_.empty(); }

 private:
  using Runner = torch::inductor::AOTIModelContainerRunnerCpu;

  /// Contiguous, or else the product of two matrices.
  struct Gradient {
    Tensor left;
    Tensor right{};
  };

  struct Outputs {
    /// One for each of `used_`.
    std::vector<Gradient> gradients;
    Score score;
    Tensor buffers;
  };

  std::optional<Outputs> differentiate(const Tensor& weights, const Tensor& buffers,
                                       const std::vector<Tensor>& batch, std::uint64_t seed) const;
  std::vector<Tensor> call(std::vector<Tensor> inputs) const;

  std::string library_;
  std::vector<Tensor> fixed_;
  std::vector<WeightRange> used_;
  std::vector<WeightRange> unused_;
  std::vector<Draw> draws_;
  TensorRows rows_;
  mutable std::mutex mutex_;
  /// One serves one thread at a time.
  mutable std::vector<std::unique_ptr<Runner>> idle_;
};

void bind_compiled_step(py::module_& module);

}  // namespace parasol::python
