// Stale synchronous parallel: Ho et al. (2013). A worker's clock is its number of commits, and a
// reader gets the newest centre. Workers that have retired or are lost hold nobody back.

#include <utility>

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

template <class Asynchronous>
class Ssp final : public Asynchronous {
 public:
  explicit Ssp(const Settings& settings) : bound_(settings.integer("bound")) {}

  bool may_read(const ServerHost& server, int worker) const override {
    return server.commits_of(worker) - bound_ <= server.fewest_commits();
  }

  bool wakes_readers() const override { return true; }

  void on_change(ServerHost& server) const override {
    const auto fewest = static_cast<double>(server.fewest_commits());
    if (std::exchange(number(server.store(), "fewest"), fewest) != fewest) server.wake_all();
  }

 private:
  std::int64_t bound_;
};

const RegisterRule<Ssp<Rule>> registered({
    .name = "ssp",
    .summary = "DOWNPOUR, with a bound on how far a worker may lead the slowest",
    .worker = "commit d = x - b; wait until at most bound commits ahead of all; x = pull",
    .server = "c += d",
    .source = "Ho et al. (2013)",
    .settings = {Setting::integer("bound", "commits by which a reader may lead the slowest")
                     .by_default(3)
                     .at_least(0)},
    .make_gradient_form =
        [](const Settings& settings) { return std::make_unique<Ssp<GradientRule>>(settings); },
});

}  // namespace
}  // namespace parasol
