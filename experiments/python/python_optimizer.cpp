#include "experiments/python/python_optimizer.hpp"

namespace parasol::python {
namespace {

class PythonOptimizer final : public LocalOptimizer {
 public:
  explicit PythonOptimizer(Shared objective) : objective_(std::move(objective)) {}

  bool elementwise() const override { return false; }

 protected:
  void update(Tensor& weights, const Gradient& gradient, double lr,
              OptimizerState& state) const override {
    locked([&] {
      py::dict moments;
      for (const auto& [name, moment] : state.moments) moments[name.c_str()] = to_python(moment);
      py::set unused;
      for (const WeightRange& range : gradient.unused) unused.add(range.first);
      const py::dict changes = objective_->attr("step")(
          to_python(weights), to_python(gradient.whole), unused, lr, state.steps, moments);
      for (const auto& [name, moment] : changes) {
        if (moment.is_none()) {
          state.moments.erase(name.cast<std::string>());
        } else {
          state.moments[name.cast<std::string>()] = from_python(moment);
        }
      }
    });
  }

 private:
  Shared objective_;
};

}  // namespace

std::unique_ptr<LocalOptimizer> wrap_optimizer(Shared objective) {
  return std::make_unique<PythonOptimizer>(std::move(objective));
}

}  // namespace parasol::python
