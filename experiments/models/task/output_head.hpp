#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "experiments/models/task/label_count.hpp"
#include "optimizers/objective.hpp"

namespace parasol {

enum class Loss : std::uint8_t { cross_entropy, binary_cross_entropy, mse, l1 };

/// In the order of Loss, and then the clipped cross-entropy.
std::vector<std::string> loss_names();

/// One batch, in single numbers on its device. The sums are float64, and undefined if they are 0.
struct Scored {
  /// Without the head's weight.
  Tensor mean_loss;
  Tensor count{};
  Tensor loss{};
  Tensor correct{};
  Tensor squared_error{};
  /// What is behind the sums, for each label or value, example after example. All count if
  /// `is_counted` is undefined.
  Tensor losses{};
  Tensor is_correct{};
  Tensor is_counted{};
};

/// Sums over the labels or values that were scored.
struct MetricSum {
  double count = 0;
  double loss = 0;
  double correct = 0;
  double squared_error = 0;

  void add(const Scored& batch);
};

/// How one output of a model is compared with one target.
struct OutputHead {
  /// Decides which metrics fit.
  enum class Subject : std::uint8_t { other, bytes, tokens, images };

  struct Reading {
    Metric metric;
    double value = 0;
  };

  std::string name;
  std::size_t target = 0;
  std::size_t output = 0;
  Loss loss = Loss::cross_entropy;
  /// Under cross-entropy, whether probabilities are clipped as in Keras.
  bool clipped = false;
  double weight = 1;
  /// Of the output, under cross-entropy.
  std::int64_t class_axis = 1;
  Subject subject = Subject::other;
  /// Among class numbers.
  IgnoredLabels ignored{ignored_label};

  /// Each is one of loss_names().
  std::string loss_name() const;
  void set_loss(const std::string& named);

  bool classifies() const {
    return loss == Loss::cross_entropy || loss == Loss::binary_cross_entropy;
  }

  /// What its loss is a mean over: the labels that count, or else the batch's rows.
  double count_labels(const Examples& batch) const;
  Scored score(const Tensor& outputs, const Tensor& targets) const;
  /// The loss, then the other metrics, of which the last is the usual one.
  std::vector<Reading> readings(const MetricSum& sum) const;

  /// The mean of an ensemble's outputs. Of logits, it is that of their probabilities, as logits.
  Tensor blend(const std::vector<Tensor>& outputs) const;
  /// The same in TorchScript, of an expression for a list.
  std::string blend_source(const std::string& list, std::size_t members) const;
};

}  // namespace parasol
