#pragma once

#include <memory>

#include "optimizers/objective.hpp"

namespace parasol {

/// Passes every call on to another objective. It gives whole gradients only, so that a class which
/// overrides gradient() is never gone round.
class WrappedObjective : public Objective {
 public:
  explicit WrappedObjective(std::shared_ptr<const Objective> inner) : inner_(std::move(inner)) {}

  const ObjectiveInfo& info() const override { return inner_->info(); }
  Tensor initial_weights() const override { return inner_->initial_weights(); }
  Tensor initial_buffers() const override { return inner_->initial_buffers(); }
  std::vector<std::int64_t> labels() const override { return inner_->labels(); }
  Description describe(const Batch& batch) const override { return inner_->describe(batch); }
  Description attributes() const override { return inner_->attributes(); }
  std::vector<std::string> timing_warnings() const override { return inner_->timing_warnings(); }
  void prepare_for(c10::Device gpu) const override { inner_->prepare_for(gpu); }
  void displace_start(Tensor& replica, int worker) const override {
    inner_->displace_start(replica, worker);
  }
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    return inner_->gradient(weights, batch, gradient);
  }
  ModelState calibrated(ModelState model) const override {
    return inner_->calibrated(std::move(model));
  }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return inner_->evaluate(weights);
  }
  std::vector<double> evaluate_model(const ModelState& model) const override {
    return inner_->evaluate_model(model);
  }

 protected:
  const Objective& inner() const { return *inner_; }

 private:
  std::shared_ptr<const Objective> inner_;
};

}  // namespace parasol
