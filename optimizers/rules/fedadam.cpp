// FedAdam and FedYogi: Reddi et al. (2021), algorithm 2. Both moments start at 0.
#include <cmath>

#include "optimizers/rules/federated.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

template <bool Yogi>
class FedAdaptive final : public BarrierRule {
 public:
  explicit FedAdaptive(const Settings& settings)
      : rate_(settings.real("outer-lr")),
        beta1_(settings.real("beta1")),
        beta2_(settings.real("beta2")),
        eps_(settings.real("eps")),
        corrects_bias_(settings.flag("bias-correction")) {}

  Footprint footprint(int workers) const override {
    return {.on_server = 2, .held_commits = static_cast<double>(workers)};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const Tensor delta = weighted_delta(server, round);
    Tensor& mean = state(server.store(), "mean", delta).mul_(beta1_);
    kernels::add_scaled(mean, delta, 1 - beta1_);
    Tensor& square = state(server.store(), "square", delta);
    const Tensor now = delta.square();
    const Tensor gap = now.sub(square);
    kernels::add_scaled(square, Yogi ? gap.sign().mul_(now) : gap, 1 - beta2_);

    const auto rounds = static_cast<double>(server.version() + 1);
    const double correction =
        std::sqrt(1 - std::pow(beta2_, rounds)) / (1 - std::pow(beta1_, rounds));
    server.add(mean.div(square.sqrt().add_(eps_)), rate_ * (corrects_bias_ ? correction : 1));
  }

 private:
  double rate_;
  double beta1_;
  double beta2_;
  double eps_;
  bool corrects_bias_;
};

RuleInfo described(std::string name, const std::string& optimizer, const std::string& square) {
  const auto beta = [](std::string setting, std::string help, double fallback) {
    return Setting::real(std::move(setting), std::move(help))
        .by_default(fallback)
        .at_least(0)
        .below(1);
  };
  return {.name = std::move(name),
          .summary = "fedavg with " + optimizer + " on the server",
          .worker = "commit d = x - b; wait; x = pull",
          .server = "D = weighted mean of d; m = beta1 m + (1 - beta1) D; " + square +
                    "; c += outer-lr m / (sqrt(v) + eps)",
          .source = "Reddi et al. (2021), arXiv:2003.00295",
          .settings = {outer_lr(0.01), beta("beta1", "decay of m", 0.9),
                       beta("beta2", "decay of v", 0.99),
                       Setting::real("eps", "added to the denominator").by_default(1e-3).above(0),
                       Setting::flag("bias-correction",
                                     "of the rate, as in Keras and the authors' code")},
          .defaults = federated_defaults(),
          .takes_clients = true};
}

const RegisterRule<FedAdaptive<false>> adam(described("fedadam", "Adam",
                                                      "v = beta2 v + (1 - beta2) D^2"));
const RegisterRule<FedAdaptive<true>> yogi(described("fedyogi", "Yogi",
                                                     "v -= (1 - beta2) D^2 sign(v - D^2)"));

}  // namespace
}  // namespace parasol
