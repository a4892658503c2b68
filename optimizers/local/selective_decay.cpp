// Weight decay for tensors of two or more dimensions alone, as two parameter groups give it.

#include "optimizers/input_error.hpp"
#include "optimizers/local/catalogue.hpp"
#include "optimizers/objective.hpp"

namespace parasol {
namespace {

class SelectiveDecay final : public LocalOptimizer {
 public:
  SelectiveDecay(std::unique_ptr<LocalOptimizer> for_matrices,
                 std::unique_ptr<LocalOptimizer> for_vectors)
      : for_matrices_(std::move(for_matrices)), for_vectors_(std::move(for_vectors)) {}

  void fit_to(const ObjectiveInfo& objective) override {
    LocalOptimizer::fit_to(objective);
    if (objective.shapes.empty())
      throw InputError("optimizer.decayed has no effect on weights without layers: remove it");
    const auto ranges = ranges_of(objective);
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const auto* optimizer = (objective.shapes[i].size() > 1 ? for_matrices_ : for_vectors_).get();
      if (parts_.empty() || parts_.back().optimizer != optimizer) {
        parts_.push_back({.range = {.first = ranges[i].first}, .optimizer = optimizer});
      }
      parts_.back().range.size += ranges[i].size;
    }
  }

  bool takes_pieces() const override { return false; }

 protected:
  void update(Tensor& weights, const Gradient& gradient, double lr,
              OptimizerState& state) const override {
    const TensorStore earlier = state.moments;
    for (const auto& [whole, optimizer] : parts_) {
      const std::int64_t first = std::max<std::int64_t>(whole.first - state.offset, 0);
      const std::int64_t end = std::min(whole.first + whole.size - state.offset, weights.numel());
      if (end <= first) continue;
      const WeightRange range{.first = first, .size = end - first};
      OptimizerState own{.steps = state.steps - 1, .moments = {}};
      for (const auto& [name, moment] : earlier) own.moments[name] = range.of(moment);
      Tensor part = range.of(weights);
      optimizer->step(part, range.of(gradient.whole), lr, own);
      // Only the optimizer knows what a new moment begins as.
      for (const auto& [name, moment] : own.moments) {
        if (!earlier.contains(name)) range.of(state.moment(name, weights)).copy_(moment);
      }
    }
  }

 private:
  /// Neighbouring tensors of one kind.
  struct Part {
    WeightRange range;
    const LocalOptimizer* optimizer = nullptr;
  };

  std::unique_ptr<LocalOptimizer> for_matrices_;
  std::unique_ptr<LocalOptimizer> for_vectors_;
  std::vector<Part> parts_;
};

}  // namespace

bool spares_vectors(const Settings& settings) {
  if (settings.text_or("decayed", "all") == "all") return false;
  if (settings.real("weight-decay") == 0)
    throw InputError("optimizer.decayed has no effect without decay: add --optimizer.weight-decay");
  return true;
}

OptimizerInfo with_selective_decay(OptimizerInfo info) {
  info.settings.push_back(decayed_setting());
  info.make = [make = info.make](const Settings& settings) -> std::unique_ptr<LocalOptimizer> {
    if (!spares_vectors(settings)) return make(settings);
    Settings undecayed = settings;
    undecayed.set("weight-decay", 0.0);
    return std::make_unique<SelectiveDecay>(make(settings), make(undecayed));
  };
  return info;
}

}  // namespace parasol
