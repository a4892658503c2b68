#include "experiments/models/task/running_statistics.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include <ATen/ops/batch_norm_update_stats.h>
#include <ATen/ops/var_mean.h>
#include <c10/core/GradMode.h>

#include "experiments/models/kernels/operator_watch.hpp"
#include "experiments/models/task/dry_run.hpp"
#include "optimizers/devices/transfer.hpp"

namespace parasol {
namespace {

/// A mean over this many is off by about a hundredth of a standard deviation.
constexpr std::int64_t sample_of_rows = 8192;
/// An image or a sequence gives a channel many values, so fewer will do.
constexpr std::int64_t sample_of_maps = 2048;
constexpr std::int64_t least_map = 16;
/// An average may rest on another, as a variance does on a running mean.
constexpr int rounds_of_averages = 2;

/// A call of batch norm or instance norm that keeps its statistics in buffers.
struct Norm {
  Tensor input;
  std::size_t mean = 0;
  std::size_t variance = 0;
  bool per_instance = false;
  bool uses_batch = false;
  bool updates = false;

  std::int64_t values_per_example() const { return input.numel() / input.size(0) / input.size(1); }
};

std::optional<Norm> norm_in(const OperatorCall& call, const std::vector<Tensor>& buffers) {
  const bool per_instance = call.name == "aten::instance_norm";
  if (!per_instance && call.name != "aten::batch_norm" && call.name != "aten::native_batch_norm") {
    return std::nullopt;
  }
  // All three begin with: input, weight, bias, mean, variance, training, momentum.
  const auto place = [&](std::size_t argument) {
    const c10::IValue& value = call.arguments[argument];
    const auto found = std::ranges::find_if(buffers, [&](const Tensor& buffer) {
      return value.isTensor() && value.toTensor().is_same(buffer);
    });
    return static_cast<std::size_t>(found - buffers.begin());
  };
  const bool training = call.arguments[5].toBool();
  Norm norm{.input = call.arguments[0].toTensor(),
            .mean = place(3),
            .variance = place(4),
            .per_instance = per_instance,
            .uses_batch = training,
            .updates = training && call.arguments[6].toDouble() > 0};
  if (std::max(norm.mean, norm.variance) == buffers.size() || norm.input.numel() == 0) return {};
  return norm;
}

template <class Visit>
void for_each_norm(const Task& task, const Network::Values& values, const Examples& batch,
                   bool training, Visit visit) {
  watch_operators(
      [&](const OperatorCall& call) {
        const auto norm = norm_in(call, values.buffers);
        if (norm) visit(*norm);
        return norm.has_value();
      },
      [&] { task.run(task.training_call(), values, batch, training); });
}

/// The share of itself that a buffer keeps in a step, if it is an average of something in the data.
std::optional<double> share_kept(const Task& task, const Tensor& weights, std::size_t buffer) {
  const auto after = [&](double shift, std::int64_t size) {
    Network::Values values = trial_values(task, weights);
    values.buffers[buffer].add_(shift);
    const Examples batch = task.mixed_batch(0, size);
    return task.run(task.training_call(), values, batch, true).buffers[buffer].to(at::kDouble);
  };
  const Tensor plain = after(0, 4);
  // An average of the weights, for one, is the user's to keep.
  if (plain.equal(after(0, 2))) return std::nullopt;
  const Tensor slope = after(1, 4).sub(plain);
  const auto kept = slope.mean().item<double>();
  const auto is_kept = [&](const Tensor& found) {
    return found.sub(kept).abs().max().item<double>() < 0.02 * (1 - kept);
  };
  if (kept < 0 || kept > 0.9999 || !is_kept(slope) || !is_kept(after(3, 4).sub(plain).div(3))) {
    return std::nullopt;
  }
  return kept;
}

/// A view of one moving buffer in the flat ones.
Tensor part_of(const Task& task, const Tensor& flat, std::size_t buffer) {
  const auto& all = task.network->buffers();
  std::int64_t offset = 0;
  for (const std::size_t earlier : task.moving_buffers) {
    if (earlier < buffer) offset += all[earlier].tensor.numel();
  }
  return flat.narrow(0, offset, all[buffer].tensor.numel());
}

/// The same well-mixed examples in every run, as an evaluation would see them. The batches are
/// about equal, so that none is a single example.
template <class Visit>
void for_each_batch(const Task& task, c10::Device device, Visit visit) {
  const std::int64_t total = task.statistics.examples;
  const std::int64_t most = std::min<std::int64_t>(8 * task.evaluation_batch(), 256);
  const std::int64_t batches = (total + most - 1) / most;
  for (std::int64_t i = 0; i < batches; ++i) {
    const Examples batch = task.mixed_batch(i * total / batches, (i + 1) * total / batches);
    visit(sent_to(device, batch), static_cast<std::uint64_t>(i));
  }
}

class WeightedMean {
 public:
  void add(const Tensor& value, double weight) {
    const Tensor term = value.to(at::kDouble).reshape({-1}).mul(weight);
    sum_ = sum_.defined() ? sum_.add(term) : term;
    weight_ += weight;
  }
  Tensor value() const { return sum_.div(weight_); }

 private:
  Tensor sum_;
  double weight_ = 0;
};

/// Each batch takes one step from the same buffers, and what they kept is then taken out.
void recompute_averages(const Task& task, const Tensor& weights, const Tensor& flat) {
  const Tensor start = flat.clone();
  const Tensor initial = moved_to(task.initial_buffers(), flat.device());
  // A momentum may depend on a count of steps, and was measured at its first value.
  for (const std::size_t buffer : task.moving_buffers) {
    if (task.network->buffers()[buffer].tensor.is_floating_point()) continue;
    part_of(task, start, buffer).copy_(part_of(task, initial, buffer));
  }
  std::map<std::size_t, WeightedMean> means;
  for_each_batch(task, weights.device(), [&](const Examples& batch, std::uint64_t seed) {
    const auto values = task.unpack(weights, start, /*track_gradient=*/false);
    const auto result = task.run(task.training_call(), values, batch, true, seed);
    for (const auto& [buffer, kept] : task.statistics.averages) {
      means[buffer].add(result.buffers[buffer], static_cast<double>(batch.inputs[0].size(0)));
    }
  });
  for (const auto& [buffer, kept] : task.statistics.averages) {
    const Tensor part = part_of(task, flat, buffer);
    part.copy_(means[buffer].value().sub(part, kept).div(1 - kept));
  }
}

/// Those that training updates. A trial step may have missed the branch that one is in.
std::set<std::size_t> live_buffers(const Task& task, const Tensor& flat) {
  std::set<std::size_t> live(task.statistics.norms.begin(), task.statistics.norms.end());
  const Tensor changed = on_host(flat).ne(task.initial_buffers());
  for (const std::size_t buffer : task.moving_buffers) {
    if (part_of(task, changed, buffer).any().item<bool>()) live.insert(buffer);
  }
  return live;
}

/// Runs in eval mode, since dropout would inflate the variances. Just before a norm reads its
/// buffers they get the batch's statistics, so that the next norm sees normalised inputs.
void recompute_norms(const Task& task, const Tensor& weights, const Tensor& flat) {
  const auto live = live_buffers(task, flat);
  std::map<std::size_t, WeightedMean> means;
  for_each_batch(task, weights.device(), [&](const Examples& batch, std::uint64_t /*seed*/) {
    const auto values = task.unpack(weights, flat, /*track_gradient=*/false);
    for_each_norm(task, values, batch, false, [&](const Norm& norm) {
      const std::int64_t rows = norm.input.size(0);
      const auto count =
          static_cast<double>(norm.values_per_example() * (norm.per_instance ? 1 : rows));
      if (!live.contains(norm.mean) || count < 2) return;
      Tensor mean;
      Tensor variance;
      if (norm.per_instance) {
        std::tie(variance, mean) = at::var_mean(norm.input.flatten(2), {2}, /*unbiased=*/false);
        mean = mean.mean(0);
        variance = variance.mean(0);
      } else {
        std::tie(mean, variance) = at::batch_norm_update_stats(norm.input.contiguous(), {}, {}, 0);
      }
      values.buffers[norm.mean].copy_(mean);
      values.buffers[norm.variance].copy_(variance);
      const auto weight = static_cast<double>(norm.input.numel());
      means[norm.mean].add(mean, weight);
      means[norm.variance].add(variance.mul(count / (count - 1)), weight);
    });
  });
  for (const auto& [buffer, mean] : means) part_of(task, flat, buffer).copy_(mean.value());
}

}  // namespace

double RunningStatistics::passes() const {
  return static_cast<double>(examples) * (averages.empty() ? 1 : 1 + rounds_of_averages);
}

RunningStatistics find_running_statistics(const Task& task) {
  if (task.moving_buffers.empty()) return {};
  const c10::AutoGradMode tracking(false);
  const Tensor weights = task.initial_weights(0);
  const Examples batch = task.mixed_batch(0, 3);
  RunningStatistics found;
  std::set<std::size_t> of_norms;
  bool only_maps = true;
  for_each_norm(task, trial_values(task, weights), batch, true, [&](const Norm& norm) {
    of_norms.insert({norm.mean, norm.variance});
    if (!norm.updates) return;
    found.norms.push_back(norm.mean);
    only_maps = only_maps && norm.values_per_example() >= least_map;
  });
  for_each_norm(task, trial_values(task, weights), batch, false, [&](const Norm& norm) {
    found.stuck_in_training = found.stuck_in_training || norm.uses_batch;
  });
  const auto after = task.run(task.training_call(), trial_values(task, weights), batch, true);
  for (const std::size_t buffer : task.moving_buffers) {
    const Tensor& initial = task.network->buffers()[buffer].tensor;
    if (of_norms.contains(buffer) || !initial.is_floating_point() ||
        after.buffers[buffer].to(initial.scalar_type()).equal(initial)) {
      continue;
    }
    if (const auto kept = share_kept(task, weights, buffer)) {
      found.averages.push_back({.buffer = buffer, .kept = *kept});
    }
  }
  const bool missed = std::ranges::any_of(task.moving_buffers, [&](std::size_t buffer) {
    return !of_norms.contains(buffer) &&
           task.network->buffers()[buffer].name.ends_with("running_mean");
  });
  if (found.norms.empty() && found.averages.empty() && !missed) return found;
  const bool maps = only_maps && found.averages.empty() && !missed;
  found.examples = std::min(task.data.train.size(), maps ? sample_of_maps : sample_of_rows);
  return found;
}

Tensor with_recomputed_statistics(const Task& task, const Tensor& weights, const Tensor& buffers) {
  const c10::AutoGradMode tracking(false);
  Tensor flat = buffers.clone();
  for (int round = 0; round < rounds_of_averages && !task.statistics.averages.empty(); ++round) {
    recompute_averages(task, weights, flat);
  }
  recompute_norms(task, weights, flat);
  return flat;
}

}  // namespace parasol
