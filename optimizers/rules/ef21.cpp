// EF21: Richtárik, Sokolov and Fatkhullin (2021). With momentum it is EF21-SGDM of
// Fatkhullin, Tyurin and Richtárik (2023), which small batches need.

#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/tracking.hpp"

namespace parasol {
namespace {

class Ef21 final : public TrackingRule {
 public:
  explicit Ef21(const Settings& settings) : momentum_(settings.real("momentum")) {}

  // That turns an unbiased compressor into a contraction.
  void fit_to(const RunFacts& run) override {
    scale_ = 1 / (1 + run.compression_variance.value_or(0));
  }

  void step(WorkerHost& worker) const override {
    TensorStore& store = worker.store();
    Tensor target = worker.gradient(worker.replica());
    if (momentum_ > 0) {
      Tensor& velocity = store.try_emplace("velocity", target).first->second;
      target = velocity = target.lerp(velocity, momentum_);
    }
    if (!store.contains("estimate")) {
      store["exact"] = target;
    } else {
      store["correction"] = kernels::scaled_difference(target, store["estimate"], 1);
    }
  }

 protected:
  double scale() const override { return scale_; }

 private:
  double momentum_;
  double scale_ = 1;
};

const RegisterRule<Ef21> registered(tracking(
    {.name = "ef21",
     .summary = "workers send compressed corrections to the server's estimates of their gradients",
     .worker = "v = momentum v + (1 - momentum) g; commit q = C(v - h_i), at first v whole; wait",
     .source =
         "Richtárik et al. (2021), arXiv:2106.05203; Fatkhullin et al. (2023), arXiv:2305.15155",
     .settings = {rule_momentum(0)}},
    "top-k", 0.05));

}  // namespace
}  // namespace parasol
