#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "experiments/models/grouped_objective.hpp"
#include "experiments/models/task/task.hpp"

namespace parasol {

/// A task as the objective of one run.
class Model final : public GroupedObjective {
 public:
  struct Options {
    std::int64_t seed = 0;
    bool evaluate_training_set = false;
    Precision precision = Precision::float32;
    /// If false, the workers' running average of batch norm's statistics is evaluated.
    bool recompute_statistics = true;
    /// If false, a weight without a gradient is treated as one whose gradient is zero.
    bool skip_unused = true;
    /// If it has weights, the run begins there.
    ModelState start{};
  };

  Model(std::shared_ptr<const Task> task, Options options);

  /// In eval mode. Of an ensemble, only the outputs that are averaged are defined.
  std::vector<ModelOutput> predict(const ModelState& state, const Examples& batch,
                                   std::uint64_t seed) const;

  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override;
  Tensor initial_buffers() const override;
  Description describe(const Batch& batch) const override;
  Description attributes() const override;
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override;
  void prepare_for(c10::Device gpu) const override;
  Pieces gradient_in_pieces(const Tensor& weights, const Batch& batch) const override;
  ModelState calibrated(ModelState model) const override;
  std::vector<double> evaluate(const Tensor& weights) const override;
  std::vector<std::int64_t> labels_of(const std::string& set) const override;
  std::vector<std::int64_t> clients_of(const std::string& set) const override;
  GroupMetric group_metric() const override;
  GroupedValues evaluate_groups(const ModelState& model, const Groups& groups) const override;

 private:
  struct Totals {
    std::vector<MetricSum> heads;
    MetricSum own{};
    /// If not null, each batch adds to `by_example` what this head makes of its examples.
    const OutputHead* recorded = nullptr;
    std::vector<Tensor> by_example{};
  };

  struct Mode {
    bool training = false;
    std::uint64_t seed = 0;
    Precision precision = Precision::float32;
    /// As Task::loss() takes them.
    std::span<const double> factors{};
  };

  void describe_metrics();
  void describe_sizes();
  double evaluation_passes() const;
  Examples training_batch(const Batch& batch) const;
  Network::Values unpack(const Tensor& weights, const Tensor& buffers, bool track_gradient) const;
  /// The mean over the batch. In training it changes `buffers`, unless they are undefined.
  Score differentiate(const Tensor& weights, const Tensor& buffers, const Examples& batch,
                      Mode mode, Tensor& gradient) const;
  void score(const ModelState& state, const Examples& batch, std::uint64_t seed,
             Totals& totals) const;
  template <class Visit>
  void for_each_batch(const Split& split, c10::Device device, Visit visit) const;
  std::vector<OutputHead::Reading> readings(const Totals& totals) const;
  Totals measure(const ModelState& state, const Split& split,
                 const OutputHead* recorded = nullptr) const;
  /// The head whose accuracy, or else whose loss, is the groups' metric. Null if that is a loss
  /// which only whole batches have.
  const OutputHead* group_head() const;
  Tensor sums_in_own_batches(const ModelState& state, const Split& split,
                             const Tensor& groups) const;
  double gradient_norm(const ModelState& state, const Split& split) const;

  std::shared_ptr<const Task> task_;
  Options options_;
  Tensor initial_buffers_;
  ObjectiveInfo info_;
};

}  // namespace parasol
