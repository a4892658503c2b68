#include "optimizers/registry.hpp"

namespace parasol {
namespace {

class Halved final : public Rule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.add(commit.tensor, 0.5);
    return Verdict::applied;
  }
};

const RegisterRule<Halved> registered({
    .name = "halved",
    .summary = "DOWNPOUR at half its pace",
    .worker = "commit d = x - b; x = pull",
    .server = "c += d / 2",
    .source = "unpublished",
});

}  // namespace
}  // namespace parasol
