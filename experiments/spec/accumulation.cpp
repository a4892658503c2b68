#include "experiments/spec/accumulation.hpp"

#include <algorithm>

#include "experiments/spec/wrapped_objective.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"

namespace parasol {
namespace {

class Accumulating final : public WrappedObjective {
 public:
  Accumulating(std::shared_ptr<const Objective> objective, const DataSpec& data)
      : WrappedObjective(std::move(objective)),
        batch_size_(data.batch_size),
        accumulate_(data.accumulate),
        info_(inner().info()) {
    // Only one batch is in memory at a time.
    info_.bytes_per_example /= static_cast<double>(accumulate_);
    info_.evaluation_batch *= accumulate_;
  }

  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    const std::int64_t rows = std::ssize(batch.examples);
    // About equal, so that the end of an epoch leaves none with a single example.
    std::int64_t parts = std::min((rows + batch_size_ - 1) / batch_size_, accumulate_);
    if (!info_.needs_two_examples.empty()) parts = std::clamp<std::int64_t>(rows / 2, 1, parts);
    Tensor own = parts > 1 ? kernels::blank_like(weights) : Tensor();
    Score mean;
    double labels = 0;
    for (std::int64_t part = 0; part < parts; ++part) {
      const auto examples = batch.examples.begin();
      const Batch small{
          .worker = batch.worker,
          .step = batch.step * accumulate_ + part,
          .examples = {examples + part * rows / parts, examples + (part + 1) * rows / parts},
          .buffers = batch.buffers,
          .flip_labels = batch.flip_labels};
      const bool is_first = labels == 0;
      const Score score = inner().gradient(weights, small, is_first ? gradient : own);
      const double count = score.labels.value_or(small.examples.size());
      labels += count;
      if (is_first) {
        mean = score;
      } else if (count > 0) {
        // Unlike a difference, this keeps the -0 of a tensor that no batch has used.
        kernels::add_scaled(gradient.mul_(1 - count / labels), own, count / labels);
        blend(mean, score, count / labels);
      }
    }
    mean.labels = labels;
    return mean;
  }

  const ObjectiveInfo& info() const override { return info_; }

 private:
  static void blend(Score& mean, const Score& next, double share) {
    mean.loss += share * (next.loss - mean.loss);
    mean.accuracy += share * (next.accuracy - mean.accuracy);
    if (mean.on_card.defined()) mean.on_card = mean.on_card.lerp(next.on_card, share);
  }

  std::int64_t batch_size_;
  std::int64_t accumulate_;
  ObjectiveInfo info_;
};

}  // namespace

std::shared_ptr<const Objective> with_accumulation(std::shared_ptr<const Objective> objective,
                                                   const DataSpec& data) {
  if (data.accumulate == 1) return objective;
  if (objective->info().examples == 0)
    throw InputError("accumulate has no effect on an objective without examples: remove it");
  return std::make_shared<Accumulating>(std::move(objective), data);
}

}  // namespace parasol
