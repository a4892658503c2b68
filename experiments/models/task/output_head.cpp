#include "experiments/models/task/output_head.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/log_sigmoid.h>
#include <ATen/ops/nll_loss.h>
#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include "data/datasets/array.hpp"
#include "experiments/models/kernels/clipped_loss.hpp"

namespace parasol {
namespace {

Tensor total(const Tensor& values) { return values.detach().sum(at::kDouble); }

constexpr const char* clipped_name = "clipped-cross-entropy";

Tensor clipped_cross_entropy(const Tensor& logits, const Tensor& truth) {
  // In bfloat16, the upper end could not be told from 1.
  const Tensor logarithms =
      logits.log_softmax(1, c10::promoteTypes(logits.scalar_type(), at::kFloat))
          .clamp(-most_clipped_loss, -least_clipped_loss);
  if (truth.dim() == 2) return logarithms.mul(truth).sum(1).neg();
  return at::nll_loss(logarithms, truth, {}, at::Reduction::None);
}

Scored score_classes(const Tensor& logits, const Tensor& truth, bool clipped) {
  const Tensor losses = clipped ? clipped_cross_entropy(logits, truth)
                                : at::cross_entropy_loss(logits, truth, {}, at::Reduction::None);
  const Tensor labels = truth.dim() == 2 ? truth.argmax(1) : truth;
  const Tensor counted = labels.ne(ignored_label);
  const Tensor count = total(counted);
  const Tensor correct = logits.detach().argmax(1).eq(labels);
  return {.mean_loss = losses.sum().div(count.clamp_min(1).to(losses.scalar_type())),
          .count = count,
          .loss = total(losses),
          .correct = total(correct),
          .losses = losses,
          .is_correct = correct,
          .is_counted = counted};
}

}  // namespace

std::vector<std::string> loss_names() {
  return {"cross-entropy", "binary-cross-entropy", "mse", "l1", clipped_name};
}

std::string OutputHead::loss_name() const {
  return clipped ? clipped_name : loss_names()[static_cast<std::size_t>(loss)];
}

void OutputHead::set_loss(const std::string& named) {
  const auto names = loss_names();
  clipped = named == clipped_name;
  loss = clipped ? Loss::cross_entropy
                 : static_cast<Loss>(std::ranges::find(names, named) - names.begin());
}

void MetricSum::add(const Scored& batch) {
  const auto read = [](const Tensor& sum) { return sum.defined() ? sum.item<double>() : 0; };
  count += read(batch.count);
  loss += read(batch.loss);
  correct += read(batch.correct);
  squared_error += read(batch.squared_error);
}

double OutputHead::count_labels(const Examples& batch) const {
  const Tensor& labels = batch.targets.at(target);
  if (loss != Loss::cross_entropy || labels.is_floating_point()) {
    return static_cast<double>(labels.size(0));
  }
  return LabelCount{.array = target, .ignored = ignored}.of(batch);
}

Scored OutputHead::score(const Tensor& outputs, const Tensor& targets) const {
  if (loss == Loss::cross_entropy) {
    const auto as_rows = [&](const Tensor& scores) {
      return scores.movedim(class_axis, -1).reshape({-1, outputs.size(class_axis)});
    };
    if (targets.is_floating_point())
      return score_classes(as_rows(outputs), as_rows(targets), clipped);
    Tensor labels = targets.reshape({-1});
    for (const std::int64_t label : ignored) {
      if (label != ignored_label) labels = labels.masked_fill(labels.eq(label), ignored_label);
    }
    return score_classes(as_rows(outputs), labels, clipped);
  }
  const Tensor truth = targets.reshape(outputs.sizes());
  Scored scored;
  Tensor losses;
  if (loss == Loss::binary_cross_entropy) {
    losses = at::binary_cross_entropy_with_logits(outputs, truth, {}, {}, at::Reduction::None);
    scored.is_correct = outputs.gt(0).eq(truth.gt(0.5));
    scored.correct = total(scored.is_correct);
  } else {
    const Tensor errors = outputs.sub(truth);
    losses = loss == Loss::mse ? errors.square() : errors.abs();
    if (subject == Subject::images) scored.squared_error = total(errors.detach().square());
  }
  scored.losses = losses;
  scored.loss = total(losses);
  scored.count = scored.loss.new_full({}, losses.numel());
  scored.mean_loss = losses.mean();
  return scored;
}

std::vector<OutputHead::Reading> OutputHead::readings(const MetricSum& sum) const {
  static const std::vector<std::string> losses{"Mean cross-entropy", "Mean binary cross-entropy",
                                               "Mean squared error", "Mean absolute error"};
  const double mean = sum.loss / sum.count;
  std::vector<Reading> all;
  // Each description has a place for the name of the split.
  using enum Metric::Better;
  const auto add = [&](const char* metric, Metric::Better better, const std::string& description,
                       double value) {
    all.push_back(
        {.metric = {.name = metric, .description = description, .better = better}, .value = value});
  };
  const std::string kind =
      clipped ? "Mean clipped cross-entropy" : losses[static_cast<std::size_t>(loss)];
  add("loss", lower, kind + " on {}", mean);
  if (classifies()) add("accuracy", higher, "Accuracy on {}, 0 to 1", sum.correct / sum.count);
  if (subject == Subject::bytes || subject == Subject::tokens) {
    add("perplexity", lower, "Perplexity on {}", std::exp(mean));
  }
  if (subject == Subject::bytes) add("bpc", lower, "Bits per byte of {}", mean / std::numbers::ln2);
  if (subject == Subject::images) {
    // A perfect result must not count as divergence.
    const double squared = std::max(sum.squared_error / sum.count, 1e-30);
    add("psnr", higher, "PSNR in dB of the mean squared error on {}, for a peak of 1",
        -10 * std::log10(squared));
  }
  return all;
}

Tensor OutputHead::blend(const std::vector<Tensor>& outputs) const {
  const Tensor all = at::stack(outputs, -1);
  if (loss == Loss::cross_entropy) {
    return all.log_softmax(class_axis).logsumexp(-1).sub(std::log(outputs.size()));
  }
  if (loss != Loss::binary_cross_entropy) return all.mean(-1);
  return at::log_sigmoid(all).logsumexp(-1).sub(at::log_sigmoid(all.neg()).logsumexp(-1));
}

std::string OutputHead::blend_source(const std::string& list, std::size_t members) const {
  const std::string all = fmt::format("torch.stack({}, -1)", list);
  if (loss == Loss::cross_entropy) {
    return fmt::format("{}.log_softmax({}).logsumexp([-1]) - {}", all, class_axis,
                       std::log(members));
  }
  if (loss != Loss::binary_cross_entropy) return all + ".mean([-1])";
  return fmt::format(
      "torch.log_sigmoid({0}).logsumexp([-1]) - torch.log_sigmoid(-{0}).logsumexp([-1])", all);
}

}  // namespace parasol
