// Rennala SGD: Tyurin and Richtarik (2023). The worker that completes a batch gets the new centre;
// the paper's pseudo-code sends it the old one, and so wastes its next gradient.

#include "optimizers/registry.hpp"
#include "optimizers/rules/buffered.hpp"
#include "optimizers/rules/gradients.hpp"

namespace parasol {
namespace {

class Rennala final : public SendsGradients<BufferedRule> {
 public:
  explicit Rennala(const Settings& settings)
      : size_(settings.integer(settings.has("batch") ? "batch" : "workers")) {}

  Verdict on_commit(ServerHost& /*server*/, const Commit& commit) const override {
    return commit.staleness == 0 ? Verdict::held : Verdict::dropped;
  }

 protected:
  std::int64_t size() const override { return size_; }

  void on_buffer(ServerHost& server, const Tensor& mean) const override {
    server.optimizer_step(mean);
  }

 private:
  std::int64_t size_;
};

const RegisterRule<Rennala> registered({
    .name = "rennala",
    .summary = "mini-batch SGD on the first fresh gradients, from whoever is fastest",
    .worker = "commit one batch's gradient g; x = pull",
    .server = "drop g if it is stale; one optimizer step on the mean of each full batch of g",
    .source = "Tyurin and Richtarik (2023), arXiv:2305.12387",
    .settings = {Setting::integer("batch", "gradients per update; by default workers").at_least(1)},
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
});

}  // namespace
}  // namespace parasol
