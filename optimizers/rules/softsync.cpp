// n-softsync with a staleness-dependent rate: Zhang, Gupta, Lian and Liu (2016). Nobody waits, so
// n = 1 is not synchronous SGD.

#include <algorithm>

#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/buffered.hpp"
#include "optimizers/rules/damping.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

class Softsync final : public SendsGradients<BufferedRule> {
 public:
  explicit Softsync(const Settings& settings)
      : size_(settings.integer("workers") / settings.integer("n")),
        damps_rate_(settings.text("damp") == "rate") {
    if (size_ == 0) {
      throw InputError("rule.n cannot exceed the {} workers: lower it",
                       settings.integer("workers"));
    }
  }

 protected:
  std::int64_t size() const override { return size_; }

  double weight(const Commit& commit) const override {
    return 1 / std::max(static_cast<double>(commit.staleness), 1.0);
  }

  void on_buffer(ServerHost& server, const Tensor& mean) const override {
    server.optimizer_step(mean);
  }

  void on_weighted_buffer(ServerHost& server, const Tensor& mean, double weight) const override {
    if (!damps_rate_) return on_buffer(server, mean);
    server.damped_step(mean.div(weight), weight);
  }

 private:
  std::int64_t size_;
  bool damps_rate_;
};

const RegisterRule<Softsync> registered({
    .name = "softsync",
    .summary = "a step on every workers / n gradients, each damped by its staleness",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "per floor(workers / n), with w = 1 / max(staleness, 1): one optimizer step on "
              "the w-weighted mean of g, at lr times the mean of w",
    .source = "Zhang, Gupta, Lian and Liu (2016), arXiv:1511.05950",
    .settings =
        {Setting::integer("n", "updates per round of all workers").by_default(1).at_least(1),
         damp_setting()},
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
