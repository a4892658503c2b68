#pragma once

// Buffers that describe a layer's inputs, as those of batch norm do. A running average of them
// mixes the weights of other times and replicas, and favours the latest data.

#include <cstdint>
#include <vector>

#include "optimizers/tensor.hpp"

namespace parasol {

struct Task;

/// Buffers are named by their place among the network's.
struct RunningStatistics {
  /// One that the model's own code updates: buffer = kept * buffer + (1 - kept) * the batch's.
  struct Average {
    std::size_t buffer = 0;
    double kept = 0;
  };

  /// The running means of the batch and instance norms that a trial step updates.
  std::vector<std::size_t> norms{};
  std::vector<Average> averages{};
  /// How many training examples they are recomputed on; 0 if there is nothing to recompute.
  std::int64_t examples = 0;
  /// Whether a norm goes by its batch in eval mode too, and so never reads its statistics.
  bool stuck_in_training = false;

  /// Of recomputing them, in forward passes of one example.
  double passes() const;
};

/// By a few trial steps of a task whose moving buffers are known.
RunningStatistics find_running_statistics(const Task& task);

/// Flat buffers, with the statistics that these weights give on the training set. The rest stay.
Tensor with_recomputed_statistics(const Task& task, const Tensor& weights, const Tensor& buffers);

}  // namespace parasol
