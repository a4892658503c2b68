#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/datasets/augmentation.hpp"
#include "experiments/models/kernels/mlp.hpp"
#include "experiments/models/task/output_head.hpp"
#include "experiments/models/task/running_statistics.hpp"
#include "experiments/models/torchscript/network.hpp"

namespace parasol {

/// A method of the network, and the array that each of its arguments receives.
struct Call {
  struct Argument {
    std::string name;
    bool is_target = false;
    std::size_t array = 0;
  };

  std::string method;
  std::vector<Argument> arguments{};

  Network::Request request(const Examples& batch, bool training, std::uint64_t seed) const;
};

/// A network fitted to its data and losses. It depends on no seed, so the runs of a sweep share it.
struct Task {
  /// For messages: a built-in's name, or the file.
  std::string name;
  std::string hash{};
  /// The test and validation sets are already cut to what is evaluated.
  Dataset data{};
  Split evaluated_training_set{};
  Augmentation augmentation{};

  /// Of a built-in.
  std::optional<ModelSpec> spec{};
  /// Exactly one of these runs the model.
  std::optional<Mlp> mlp{};
  std::shared_ptr<const Network> network{};
  /// Of the trainable tensors, which lie one after another in the flat weights.
  std::vector<Shape> shapes{};
  std::vector<std::string> weight_names{};
  /// Those of the network's buffers that each replica keeps for itself. The rest are constants.
  std::vector<std::size_t> moving_buffers{};
  RunningStatistics statistics{};
  /// Places in `shapes` of the tensors that a batch may leave out of the loss.
  std::vector<std::size_t> maybe_unused{};

  /// Empty if forward() needs the targets.
  std::optional<Call> predicting{};
  /// If the model computes its loss, the heads only measure.
  std::optional<Call> own_loss{};
  /// The place of that loss among the outputs, unless one is named loss.
  std::size_t loss_output = 0;
  std::vector<OutputHead> heads{};
  /// If false, a batch weighs as much as it has rows, whatever its labels.
  bool counts_labels = true;
  /// What the model's own loss is a mean over, if not rows.
  std::optional<LabelCount> own_count{};
  /// Names for the parts of a plain tuple.
  std::vector<std::string> output_names{};

  /// What the forward pass keeps for the backward one.
  double bytes_per_example = 0;
  /// About how many multiply-adds that pass takes.
  double operations_per_example = 0;
  /// Why a training batch cannot be one example, as under batch norm; or empty.
  std::string needs_two_examples{};
  std::vector<std::string> warnings{};

  /// As the model gets them: cropped at random if `random` is not null, and otherwise as for
  /// evaluation.
  Examples batch(const Split& split, std::span<const std::int64_t> examples,
                 const RandomStream* random = nullptr) const;

  /// Training examples as for an evaluation, by their places in one fixed shuffle. They repeat if
  /// there are too few.
  Examples mixed_batch(std::int64_t first, std::int64_t end) const;
  /// How many examples go through the model at once outside training.
  std::int64_t evaluation_batch() const;

  Tensor initial_weights(std::int64_t seed) const;
  /// Undefined if there are none.
  Tensor initial_buffers() const;
  /// Views of flat weights, and copies of flat buffers, each in its own type.
  Network::Values unpack(const Tensor& weights, const Tensor& buffers, bool track_gradient) const;
  /// Throws ModelError if a constant was replaced.
  Tensor pack_buffers(const std::vector<Tensor>& buffers, c10::Device device = c10::kCPU) const;

  /// Runs the network, and names its outputs.
  Network::Result run(const Call& call, const Network::Values& values, const Examples& batch,
                      bool training, std::uint64_t seed = 0) const;
  /// The loss to minimise, from what own_loss or else predicting returned. It adds each head's
  /// share to `scores`, unless that is null. If there are `factors`, each scales one head's.
  Tensor loss(const std::vector<ModelOutput>& outputs, const Examples& batch,
              std::vector<Scored>* scores = nullptr, std::span<const double> factors = {}) const;
  /// For each term of that loss, what it is a mean over. A loss that goes by rows has one term.
  std::vector<double> counts(const Examples& batch) const;
  const Call& training_call() const { return own_loss ? *own_loss : *predicting; }
  const Call& exported_call() const { return predicting ? *predicting : *own_loss; }
  /// How an ensemble's outputs are averaged: by the heads, or if there are none, each as it is.
  std::vector<OutputHead> blending_heads(const std::vector<ModelOutput>& outputs) const;
};

/// The weights and buffers of each member of an ensemble, or of the one model.
std::vector<std::pair<Tensor, Tensor>> members_of(const ModelState& state);

/// To a GPU the copy is only queued, so the host prepares the next batch while the GPU computes.
Examples sent_to(c10::Device device, Examples batch);

/// Of `loss` with respect to each of `leaves`; undefined for one that it does not depend on.
std::vector<Tensor> gradients_of(const Tensor& loss, const std::vector<Tensor>& leaves);

}  // namespace parasol
