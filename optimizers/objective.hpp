#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "optimizers/tensor.hpp"

namespace parasol {

namespace kernels {
class Consumer;
}

/// The input of one local step.
struct Batch {
  /// These two key its random numbers. With a population, they are the client and a count that
  /// differs from round to round.
  int worker = 0;
  std::int64_t step = 0;
  /// Rows of the training set; empty for an analytic problem.
  std::vector<std::int64_t> examples;
  /// The replica's buffers, if the model has any. The step changes them in place.
  Tensor buffers{};
  /// If set, a class y counts as this minus y. Only for an objective that flips_labels.
  std::optional<std::int64_t> flip_labels{};
};

struct Score {
  double loss = 0;
  double accuracy = std::numeric_limits<double>::quiet_NaN();
  /// If defined, it holds both on a GPU, and the host reads it when the window is over.
  Tensor on_card{};
  /// The labels that the loss is a mean over, if those are not simply the batch's rows.
  std::optional<double> labels{};

  /// From the loss and the accuracy in one float64 tensor, without waiting for a GPU.
  static Score of(const Tensor& both);
};

/// Of several Score::on_card, in one wait.
std::vector<Score> read_scores(const std::vector<Tensor>& on_gpu);

/// A column that an objective or a rule adds to the run file.
struct Metric {
  enum class Better : std::uint8_t { unknown, lower, higher };

  std::string name;
  std::string description;
  /// For the target metric, ObjectiveInfo::higher_is_better says it too.
  Better better = Better::unknown;
  /// Whether it can be NaN for a sound model, as a precision without positives is.
  bool may_be_undefined = false;
};

struct ObjectiveInfo {
  std::int64_t parameters = 0;
  /// Size of the training set; 0 for an analytic problem.
  std::int64_t examples = 0;
  /// What evaluate() returns, in order.
  std::vector<Metric> metrics;
  /// The metric that `target` is compared with.
  std::size_t target_metric = 0;
  bool higher_is_better = false;
  /// Of the tensors that lie one after another in the flat weights. Empty for one vector.
  std::vector<std::vector<std::int64_t>> shapes{};
  /// One for each of `shapes`, if it knows them.
  std::vector<std::string> names{};
  /// Places in `shapes` of the tensors that a batch may leave out of the loss. As in PyTorch, an
  /// optimizer skips such a tensor when it has no gradient, which here is one of all zeros.
  std::vector<std::size_t> maybe_unused{};
  /// Whether it tells a missing gradient from one that is zero, by filling it with -0.
  bool marks_unused = false;
  /// Places in `shapes` of the embeddings and the output layer, if it knows them.
  std::optional<std::vector<std::size_t>> embeddings{};
  /// If not 0, its labels are tokens, and an example has about that many.
  double tokens_per_example = 0;
  /// Whether a thread's first step takes much longer than later ones, also on the CPU.
  bool starts_slowly = false;
  /// The work of evaluating one set of weights, in forward passes of one example; 0 if unknown.
  double evaluation_passes = 0;
  /// About how many multiply-adds such a pass takes; 0 if unknown. It must not be a measured time,
  /// since it decides when a run is evaluated.
  double operations_per_pass = 0;

  /// A cheap function of float64 weights. Small ones are computed inline, and 2-D ones log their
  /// path.
  bool analytic = false;
  /// Whether its gradients carry added noise, which alone can make its value large.
  bool noisy = false;
  /// Whether it obeys Batch::flip_labels.
  bool flips_labels = false;
  /// If not empty, why it fails on a batch of one example.
  std::string needs_two_examples{};
  /// For the memory estimate: its data in memory and on disk, what a forward pass keeps for each
  /// example, and the examples that an evaluation takes at once.
  double data_bytes = 0;
  double mapped_bytes = 0;
  double bytes_per_example = 0;
  std::int64_t evaluation_batch = 0;
  /// The most labels that a metric of each set can count; 0 if unknown.
  std::int64_t test_labels = 0;
  std::int64_t validation_labels = 0;
};

/// All that is evaluated and exported.
struct ModelState {
  Tensor weights;
  Tensor buffers{};
  /// If not empty, the weights of an ensemble's members, whose predictions are averaged.
  std::vector<Tensor> members{};
  /// If not empty, each member's own buffers.
  std::vector<Tensor> member_buffers{};
};

/// A model with its data, or an analytic problem. It holds no weights, and is called from many
/// threads at once.
class Objective {
 public:
  virtual ~Objective() = default;

  virtual const ObjectiveInfo& info() const = 0;
  /// Flat, in the order of the model's parameters.
  virtual Tensor initial_weights() const = 0;
  /// What a model keeps beside its weights, such as batch-norm statistics: flat, in float64. They
  /// never pass through an update rule.
  virtual Tensor initial_buffers() const { return {}; }
  /// The class of each training example, for partitions by label. Empty if there are none.
  virtual std::vector<std::int64_t> labels() const { return {}; }
  /// What `parasol check` shows of it, as headings with their texts.
  using Description = std::vector<std::pair<std::string, std::string>>;
  virtual Description describe(const Batch& batch) const;
  /// Attributes for the run file, by name.
  virtual Description attributes() const { return {}; }
  /// After a run under the real clock: how the objective itself has distorted its timing.
  virtual std::vector<std::string> timing_warnings() const { return {}; }
  /// Called before any thread hands it weights on this GPU.
  virtual void prepare_for(c10::Device /*gpu*/) const {}
  /// Moves a worker's first copy of the weights, if each worker has a start of its own.
  virtual void displace_start(Tensor& /*replica*/, int /*worker*/) const {}
  /// Overwrites `gradient` with that of the batch's mean loss.
  virtual Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const = 0;
  /// Hands each element of a float32 gradient over once. Once a piece is taken, the consumer may
  /// change the weights under it.
  using Pieces = std::function<Score(kernels::Consumer&)>;
  /// The same gradient, for weights on the host, which must outlive the result. Empty, with nothing
  /// changed, if there is only gradient() for this batch, as when a tensor has none.
  virtual Pieces gradient_in_pieces(const Tensor& /*weights*/, const Batch& /*batch*/) const {
    return {};
  }
  /// The model with buffers that fit its weights. The hosts evaluate and export only its result.
  virtual ModelState calibrated(ModelState model) const { return model; }

  virtual std::vector<double> evaluate(const Tensor& weights) const = 0;
  /// What the hosts call. An objective with buffers or predictions overrides it.
  virtual std::vector<double> evaluate_model(const ModelState& model) const {
    return evaluate(model.weights);
  }
};

/// Throws InputError unless its info() has a metric, and fits its weights.
void check_complete(const Objective& objective, const std::string& name);

}  // namespace parasol
