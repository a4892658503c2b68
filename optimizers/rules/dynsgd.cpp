// DynSGD: Jiang et al. (2017), as in Hermans (2017), section 2.3.2. Equation 2.13 divides by the
// staleness; like the thesis' pseudo-code, we divide by one more.

#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class DynSgd final : public Rule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.add(commit.tensor, 1 / static_cast<double>(commit.staleness + 1));
    return Verdict::applied;
  }
};

const RegisterRule<DynSgd> registered({
    .name = "dynsgd",
    .summary = "DOWNPOUR, with each commit damped by its staleness",
    .worker = "commit d = x - b; x = pull",
    .server = "c += d / (staleness + 1)",
    .source = "Jiang et al. (2017); Hermans (2017), section 2.3.2",
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
