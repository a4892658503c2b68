#include "experiments/spec/client_evaluation.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include <ATen/ops/tensor.h>

#include "experiments/models/grouped_objective.hpp"
#include "experiments/spec/wrapped_objective.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

struct Statistic {
  const char* name;
  const char* description;
};

constexpr std::array client_statistics{
    Statistic{.name = "mean", .description = "Mean"},
    Statistic{.name = "p10", .description = "10th percentile"},
    Statistic{.name = "p50", .description = "Median"},
    Statistic{.name = "p90", .description = "90th percentile"},
    Statistic{.name = "worst_tenth", .description = "Mean of the worst tenth"}};

/// Linear between two values, as NumPy's. It reorders them.
double percentile(std::vector<double>& values, double share) {
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(values, below);
  if (place == std::floor(place)) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), place - std::floor(place));
}

std::array<double, client_statistics.size()> statistics_of(std::vector<double> values,
                                                           bool higher_is_better) {
  if (values.empty() || std::ranges::any_of(values, [](double x) { return std::isnan(x); })) {
    const double none = std::nan("");
    return {none, none, none, none, none};
  }
  const auto mean = [](auto first, auto end) {
    return std::accumulate(first, end, 0.0) / static_cast<double>(end - first);
  };
  const double of_all = mean(values.begin(), values.end());
  const auto tenth = values.begin() + (std::ssize(values) + 9) / 10;
  std::ranges::nth_element(values, tenth - 1,
                           [&](double a, double b) { return higher_is_better ? a < b : a > b; });
  const double of_worst = mean(values.begin(), tenth);
  return {of_all, percentile(values, 0.1), percentile(values, 0.5), percentile(values, 0.9),
          of_worst};
}

/// The classes of the training examples, as places among the distinct ones.
class LabelMixes {
 public:
  LabelMixes(BatchPlan plan, const std::vector<std::int64_t>& labels) : plan_(std::move(plan)) {
    for (const std::int64_t label : labels) places_.try_emplace(label, places_.size());
    classes_.reserve(labels.size());
    for (int part = 0; part < plan_.parts(); ++part) {
      for (std::int64_t place = 0, size = plan_.examples_of(part); place < size; ++place)
        classes_.push_back(places_.at(labels[plan_.example_at(part, place)]));
    }
  }

  /// Labels that no client has share one more group.
  std::vector<std::int64_t> groups_of(std::vector<std::int64_t> labels) const {
    for (std::int64_t& label : labels) {
      const auto found = places_.find(label);
      label = found == places_.end() ? std::ssize(places_) : found->second;
    }
    return labels;
  }

  /// For each client, the mean over its examples of their class's value. A class that has none is
  /// left out, and so is a client with only such classes.
  std::vector<double> weigh(std::vector<std::optional<double>> by_class) const {
    by_class.resize(places_.size());
    std::vector<double> values;
    values.reserve(static_cast<std::size_t>(plan_.parts()));
    auto next = classes_.begin();
    for (int part = 0; part < plan_.parts(); ++part) {
      double sum = 0;
      double count = 0;
      for (const auto end = next + plan_.examples_of(part); next != end; ++next) {
        sum += by_class[*next].value_or(0);
        count += by_class[*next] ? 1 : 0;
      }
      if (count > 0) values.push_back(sum / count);
    }
    return values;
  }

 private:
  BatchPlan plan_;
  std::map<std::int64_t, int> places_;
  /// Part after part.
  std::vector<int> classes_;
};

class EvaluatingClients final : public WrappedObjective {
 public:
  /// `objective` is `grouped`, or passes its evaluations on to that.
  EvaluatingClients(std::shared_ptr<const Objective> objective, const GroupedObjective& grouped,
                    const BatchPlan& plan)
      : WrappedObjective(std::move(objective)),
        grouped_(grouped),
        metric_(grouped.group_metric()),
        info_(inner().info()) {
    add_set("test", "test", plan);
    add_set("val", "validation", plan);
  }

  bool has_columns() const { return !sets_.empty(); }

  const ObjectiveInfo& info() const override { return info_; }
  Pieces gradient_in_pieces(const Tensor& weights, const Batch& batch) const override {
    return inner().gradient_in_pieces(weights, batch);
  }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return evaluate_model({.weights = weights, .buffers = initial_buffers()});
  }
  std::vector<double> evaluate_model(const ModelState& model) const override {
    auto result = grouped_.evaluate_groups(model, groups_);
    for (const Set& set : sets_) {
      std::ranges::copy(
          statistics_of(clients_values(set, result.sums.at(set.name)), metric_.higher_is_better),
          std::back_inserter(result.values));
    }
    return result.values;
  }

 private:
  struct Set {
    std::string name;
    /// Or else its groups are the clients themselves.
    bool by_class = false;
  };

  void add_set(const std::string& name, const char* in_words, const BatchPlan& plan) {
    auto groups = grouped_.clients_of(name);
    const bool by_class = groups.empty();
    if (by_class) {
      if (plan.partition == Partition::none) return;
      groups = grouped_.labels_of(name);
      if (groups.empty()) return;
      if (!mixes_) {
        const auto labels = grouped_.labels();
        if (labels.empty()) return;
        mixes_.emplace(plan, labels);
      }
      groups = mixes_->groups_of(std::move(groups));
    }
    sets_.push_back({.name = name, .by_class = by_class});
    groups_[name] = at::tensor(groups);
    const std::string how =
        by_class ? fmt::format("from that of each class of the {} set, by their labels", in_words)
                 : fmt::format("each on its own {} examples", in_words);
    for (const Statistic& statistic : client_statistics) {
      info_.metrics.push_back(
          {.name = fmt::format("{}_client_{}_{}", name, statistic.name, metric_.name),
           .description =
               fmt::format("{} of the clients' {}, {}", statistic.description, metric_.name, how),
           .better = metric_.higher_is_better ? Metric::Better::higher : Metric::Better::lower,
           .may_be_undefined = true});
    }
    add_cost(groups, by_class ? plan.parts() : 0, by_class ? plan.examples : 0);
  }

  /// So that evaluations stay a small share of the run, however many clients there are.
  void add_cost(const std::vector<std::int64_t>& groups, int mixes, std::int64_t mixed_examples) {
    // As the multiply-adds that take as long.
    constexpr double per_value = 1000;
    constexpr double per_mixed_example = 40;
    constexpr double per_batch = 1e6;
    const auto count = static_cast<double>(std::ranges::max(groups) + 1);
    double operations =
        per_value * (count + mixes) + per_mixed_example * static_cast<double>(mixed_examples);
    if (!metric_.is_known_by_example) {
      operations += per_batch * std::min(count, static_cast<double>(groups.size()));
      info_.evaluation_passes += static_cast<double>(groups.size());
    }
    info_.evaluation_passes += operations / std::max(info_.operations_per_pass, per_value);
  }

  /// Of the clients that have one.
  std::vector<double> clients_values(const Set& set, const Tensor& sums) const {
    const auto rows = sums.accessor<double, 2>();
    std::vector<double> values;
    std::vector<std::optional<double>> by_class(set.by_class ? rows.size(0) : 0);
    for (std::int64_t group = 0; group < rows.size(0); ++group) {
      if (rows[group][0] == 0) continue;
      const double mean = rows[group][1] / rows[group][0];
      if (set.by_class) {
        by_class[group] = mean;
      } else {
        values.push_back(mean);
      }
    }
    if (set.by_class) return mixes_->weigh(std::move(by_class));
    return values;
  }

  const GroupedObjective& grouped_;
  GroupedObjective::GroupMetric metric_;
  ObjectiveInfo info_;
  std::vector<Set> sets_;
  GroupedObjective::Groups groups_;
  std::optional<LabelMixes> mixes_;
};

}  // namespace

void add_client_evaluation(Training& training, const RunSpec& spec) {
  const std::optional<bool> asked = spec.data.evaluates_clients;
  const auto* grouped = dynamic_cast<const GroupedObjective*>(spec.objective.object.get());
  if (grouped != nullptr &&
      asked.value_or(training.batches.clients > 0 || !grouped->clients_of("test").empty())) {
    auto wrapped =
        std::make_shared<EvaluatingClients>(training.objective, *grouped, training.batches);
    if (wrapped->has_columns()) {
      training.objective = std::move(wrapped);
      return;
    }
  }
  if (asked.value_or(false)) {
    throw InputError(
        "eval-clients needs held-out examples that name their clients, or a partition and one "
        "class for each example: remove it");
  }
}

}  // namespace parasol
