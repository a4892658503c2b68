#include "optimizers/peer.hpp"

namespace parasol {
namespace {

class GradientTaker final : public Rule {
 public:
  void on_pull(WorkerHost& /*worker*/) const override {}

  void step(WorkerHost& worker) const override {
    worker.store()["gradient"] = worker.gradient(worker.pulled());
  }

  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::gradient, .tensor = worker.store().extract("gradient").mapped()};
  }
};

}  // namespace

std::unique_ptr<Rule> make_gradient_taker() { return std::make_unique<GradientTaker>(); }

}  // namespace parasol
