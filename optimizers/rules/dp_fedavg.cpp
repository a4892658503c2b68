// DP-FedAvg: McMahan et al. (2018), algorithm 1 with flat clipping and the fixed denominator. The
// bound on a client's influence needs both that denominator and equal weights.
#include <ATen/ops/empty.h>

#include "optimizers/rules/federated.hpp"
#include "optimizers/rules/outer.hpp"

namespace parasol {
namespace {

class DpFedAvg final : public BarrierRule {
 public:
  explicit DpFedAvg(const Settings& settings)
      : clip_(settings.real("clip")),
        noise_(settings.real("noise")),
        rate_(settings.real("outer-lr")) {}

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    Tensor sum = drawn_noise(server);
    for (const Commit& commit : round)
      kernels::add_scaled(sum, commit.tensor,
                          clip_ / std::max(clip_, kernels::norm(commit.tensor)));
    server.add(sum, rate_ / server.workers());
  }

 private:
  Tensor drawn_noise(const ServerHost& server) const {
    if (noise_ == 0) return kernels::blank_like(server.centre()).zero_();
    const RandomStream random = server.shared_random(server.version());
    const Tensor noise = at::empty({server.centre().numel()}, at::kDouble);
    auto* values = noise.data_ptr<double>();
    for (std::int64_t i = 0; i < noise.numel(); ++i) values[i] = noise_ * clip_ * random.normal(i);
    return noise.to(server.centre().options());
  }

  double clip_;
  double noise_;
  double rate_;
};

const RegisterRule<DpFedAvg> registered({
    .name = "dp-fedavg",
    .summary = "fedavg with clipped commits and Gaussian noise, as for differential privacy",
    .worker = "commit d = x - b; wait; x = pull",
    .server = "c += outer-lr (sum of d min(1, clip / |d|) + normal(0, noise clip)) / workers",
    .source = "McMahan et al. (2018), arXiv:1710.06963",
    .note = "A run is seeded, so it shows what the noise costs and gives no privacy.",
    .settings = {Setting::real("clip", "limit on the norm of a commit").by_default(1).above(0),
                 Setting::real("noise",
                               "the noise multiplier: the deviation on the sum, in units of clip")
                     .by_default(0.05)
                     .at_least(0),
                 outer_lr(1)},
    .takes_aggregator = false,
    .defaults = federated_defaults(),
    .needs_whole_vector = "it clips a commit's norm",
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
