// Stale synchronous parallel: Ho et al. (2013). A worker's clock is its number of commits, and a
// reader gets the newest centre. Workers that have retired or are lost hold nobody back.

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

template <class Asynchronous>
class Ssp final : public Asynchronous {
 public:
  explicit Ssp(const Settings& settings) : bound_(settings.integer("bound")) {}

  bool may_read(const ServerHost& server, int worker) const override {
    const std::int64_t least = server.commits_of(worker) - bound_;
    for (int other = 0; least > 0 && other < server.workers(); ++other) {
      if (server.is_live(other) && server.commits_of(other) < least) return false;
    }
    return true;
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
