// Synchronous elastic averaging: Zhang, Choromanska and LeCun (2015), as in the pseudo-code of
// Hermans (2017), section 2.2.2. The elastic term acts once per window.

#include "optimizers/registry.hpp"
#include "optimizers/rules/elastic.hpp"

namespace parasol {
namespace {

class Easgd final : public Elastic<BarrierRule> {
 public:
  using Elastic::Elastic;

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    Tensor centre = server.centre().clone();
    for (const Commit& commit : round) kernels::add_scaled(centre, commit.tensor, 1);
    server.set_centre(centre);
  }
};

const RegisterRule<Easgd> registered({
    .name = "easgd",
    .summary = "synchronous elastic averaging: the centre moves once all have committed",
    .worker = "e = alpha (x - b); x -= e; commit e; wait; b = pull",
    .server = "c += sum of e, once all have committed",
    .source = "Zhang, Choromanska and LeCun (2015); Hermans (2017), section 2.2.2",
    .settings = elastic_settings(),
});

}  // namespace
}  // namespace parasol
