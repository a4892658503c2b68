#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "optimizers/objective.hpp"

namespace parasol {

/// An objective that can score groups of its held-out examples, such as clients or classes. A set
/// is called train, test or val.
class GroupedObjective : public Objective {
 public:
  struct GroupMetric {
    /// Without the set's prefix, such as accuracy.
    std::string name;
    bool higher_is_better = false;
    /// If false, each group needs batches of its own, beside those of the whole set.
    bool is_known_by_example = true;
  };

  /// By set, the group of each evaluated example: int64, from 0.
  using Groups = std::map<std::string, Tensor>;

  struct GroupedValues {
    /// As from evaluate_model().
    std::vector<double> values;
    /// By set, a row for each group: its counted labels, and the metric's sum over them. In
    /// float64, on the host.
    std::map<std::string, Tensor> sums{};
  };

  /// The class of each example. Empty if there are none, or if there is no such set.
  virtual std::vector<std::int64_t> labels_of(const std::string& set) const = 0;
  /// Likewise its client, from 0, if the data name that.
  virtual std::vector<std::int64_t> clients_of(const std::string& set) const = 0;
  virtual GroupMetric group_metric() const = 0;
  virtual GroupedValues evaluate_groups(const ModelState& model, const Groups& groups) const = 0;

  std::vector<std::int64_t> labels() const final { return labels_of("train"); }
  std::vector<double> evaluate_model(const ModelState& model) const final {
    return evaluate_groups(model, {}).values;
  }
};

}  // namespace parasol
