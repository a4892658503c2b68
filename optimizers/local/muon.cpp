// torch.optim.Muon, with the Newton-Schulz steps in the weights' own precision instead of bfloat16.
// PyTorch takes matrices only. Here a tensor of more dimensions is a matrix with a row per output,
// biases and other vectors get AdamW, and an analytic problem's point is a matrix of one row.

#include <algorithm>
#include <cmath>

#include <c10/util/accumulate.h>

#include "optimizers/input_error.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/local/catalogue.hpp"
#include "optimizers/objective.hpp"

namespace parasol {
namespace {

/// Takes the singular values close to 1.
Tensor orthogonalised(const Tensor& matrix, std::int64_t steps, double eps) {
  const bool tall = matrix.size(0) > matrix.size(1);
  Tensor x = matrix.div(std::max(kernels::norm(matrix), eps));
  if (tall) x = x.t();
  for (std::int64_t step = 0; step < steps; ++step) {
    const Tensor gram = x.mm(x.t());
    x = x.addmm(gram.addmm(gram, gram, -4.7750, 2.0315), x, 3.4445);
  }
  return tall ? x.t() : x;
}

std::unique_ptr<LocalOptimizer> adamw_with_decay(double decay) {
  return adamw_info().make(Settings::defaults(adamw_info().settings, {{"weight-decay", decay}}));
}

class Muon final : public LocalOptimizer {
 public:
  explicit Muon(const Settings& settings)
      : momentum_(settings.real("momentum")),
        weight_decay_(settings.real("weight-decay")),
        eps_(settings.real("eps")),
        steps_(settings.integer("ns-steps")),
        nesterov_(settings.flag("nesterov")),
        match_adamw_(settings.text("adjust-lr-fn") != "original"),
        spares_embeddings_(settings.text_or("embeddings", "muon") == "adamw"),
        for_vectors_(adamw_with_decay(spares_vectors(settings) ? 0 : weight_decay_)),
        for_embeddings_(adamw_with_decay(weight_decay_)) {}

  void fit_to(const ObjectiveInfo& objective) override {
    LocalOptimizer::fit_to(objective);
    shapes_ = objective.shapes;
    if (!spares_embeddings_) return;
    if (!objective.embeddings)
      throw InputError("only a Task shows its embeddings: remove optimizer.embeddings");
    embeddings_ = *objective.embeddings;
  }

  bool elementwise() const override { return false; }

 protected:
  void update(Tensor& weights, const Gradient& given, double lr,
              OptimizerState& state) const override {
    const Tensor& gradient = given.whole;
    if (shapes_.empty()) {
      step_matrix(weights, gradient, state.moment("velocity", weights), 1, lr);
      return;
    }
    std::int64_t offset = 0;
    for (std::size_t place = 0; place < shapes_.size(); ++place) {
      const auto& shape = shapes_[place];
      const std::int64_t size = c10::multiply_integers(shape);
      if (size == 0) continue;
      const auto part = [&](const Tensor& flat) { return flat.narrow(0, offset, size); };
      Tensor own = part(weights);
      const Tensor velocity = part(state.moment("velocity", weights));
      if (shape.size() >= 2 && std::ranges::count(embeddings_, place) == 0) {
        step_matrix(own, part(gradient), velocity, shape[0], lr);
      } else {
        const Tensor square = state.moment("square-" + std::to_string(offset), own);
        OptimizerState adam{.steps = state.steps - 1,
                            .moments = {{"mean", velocity}, {"square", square}}};
        (shape.size() >= 2 ? for_embeddings_ : for_vectors_)->step(own, part(gradient), lr, adam);
      }
      offset += size;
    }
  }

 private:
  void step_matrix(Tensor& weights, const Tensor& gradient, const Tensor& velocity,
                   std::int64_t rows, double lr) const {
    velocity.lerp_(gradient, 1 - momentum_);
    const Tensor direction = nesterov_ ? gradient.lerp(velocity, momentum_) : velocity;
    const auto height = static_cast<double>(rows);
    const double width = static_cast<double>(weights.numel()) / height;
    const double adjustment = match_adamw_ ? 0.2 * std::sqrt(std::max(height, width))
                                           : std::sqrt(std::max(1.0, height / width));
    weights.view({rows, -1})
        .mul_(1 - lr * weight_decay_)
        .add_(orthogonalised(direction.view({rows, -1}), steps_, eps_), -lr * adjustment);
  }

  double momentum_;
  double weight_decay_;
  double eps_;
  std::int64_t steps_;
  bool nesterov_;
  bool match_adamw_;
  bool spares_embeddings_;
  std::unique_ptr<LocalOptimizer> for_vectors_;
  std::unique_ptr<LocalOptimizer> for_embeddings_;
  std::vector<std::size_t> embeddings_;
  std::vector<std::vector<std::int64_t>> shapes_;
};

}  // namespace

OptimizerInfo muon_info() {
  return {
      .name = "muon",
      .default_lr = 1e-3,
      .settings =
          {momentum_setting().by_default(0.95),
           Setting::flag("nesterov", "use Nesterov's momentum; by default true").by_default(true),
           Setting::integer("ns-steps", "Newton-Schulz steps").by_default(5).at_least(1).below(100),
           Setting::text("adjust-lr-fn", "how a matrix's shape scales its rate")
               .one_of({"original", "match_rms_adamw"})
               .by_default("original"),
           Setting::text("embeddings",
                         "what steps on a Task's embeddings and output layer; by default muon")
               .one_of({"muon", "adamw"}),
           eps_setting(1e-7), weight_decay_setting(0.1), decayed_setting()},
      .make = [](const Settings& settings) { return std::make_unique<Muon>(settings); }};
}

}  // namespace parasol
