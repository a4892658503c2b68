// Buffered asynchronous aggregation: Nguyen et al. (2022).

#include <cmath>

#include "optimizers/registry.hpp"
#include "optimizers/rules/buffered.hpp"
#include "optimizers/rules/outer.hpp"

namespace parasol {
namespace {

class FedBuff final : public BufferedRule {
 public:
  explicit FedBuff(const Settings& settings)
      : size_(settings.integer("buffer")),
        rate_(settings.real("outer-lr")),
        power_(settings.real("power")) {}

 protected:
  std::int64_t size() const override { return size_; }

  double weight(const Commit& commit) const override {
    return std::pow(static_cast<double>(commit.staleness + 1), -power_);
  }

  void on_buffer(ServerHost& server, const Tensor& mean) const override { server.add(mean, rate_); }

 private:
  std::int64_t size_;
  double rate_;
  double power_;
};

const RegisterRule<FedBuff> registered({
    .name = "fedbuff",
    .summary = "one update from each buffer of commits, which are damped by their staleness",
    .worker = "commit d = x - b; x = pull",
    .server = "c += outer-lr times the mean of d / (staleness + 1)^power, per full buffer",
    .source = "Nguyen et al. (2022), arXiv:2106.06639",
    .settings = {Setting::integer("buffer", "commits per update").by_default(10).at_least(1),
                 outer_lr(1),
                 Setting::real("power", "strength of the damping").by_default(0.5).at_least(0)},
    // With fresh moments, a short window of Adam would keep only the gradient's sign.
    .defaults = {.optimizer = "sgd", .reset = true, .lr = 0.1},
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
