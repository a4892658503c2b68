// SCAFFOLD: Karimireddy et al. (2020), algorithm 1 with option II. There a client's new control is
// h_i - h - d / (steps lr), which under plain SGD is the mean of its gradients. We sum those, so
// that it also holds under a schedule, momentum or another optimizer.
#include "optimizers/rules/federated.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

class Scaffold final : public BarrierRule {
 public:
  explicit Scaffold(const Settings& settings) : rate_(settings.real("outer-lr")) {}

  void fit_to(const RunFacts& run) override {
    has_clients_ = run.clients > 0;
    population_ = has_clients_ ? run.clients : run.workers;
  }

  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    worker.set_pulled(reply.tensor);
    on_pull(worker);
    worker.store()["h"] = reply.more_tensors.at("h").clone();
  }

  void step(WorkerHost& worker) const override {
    TensorStore& store = worker.store();
    if (worker.steps() == 0) {
      const Tensor h = store.extract("h").mapped();
      store["correction"] = kernels::scaled_difference(h, state(store, "own", h), 1);
    }
    Tensor gradient = worker.gradient(worker.replica());
    kernels::add_scaled(state(store, "sum", gradient), gradient, worker.lr());
    number(store, "rates") += worker.lr();
    kernels::add_scaled(gradient, store.at("correction"), 1);
    worker.optimizer_step(gradient);
  }

  Payload commit(WorkerHost& worker) const override {
    TensorStore& store = worker.store();
    const Tensor old = store.at("own");
    const double rates = number(store, "rates");
    const Tensor own = rates > 0 ? store.at("sum").div_(rates) : old;
    store = {{"own", own}};
    Payload payload = Rule::commit(worker);
    payload.more_tensors["h"] = kernels::scaled_difference(own, old, 1);
    return payload;
  }

  TensorStore first_store(const ServerHost& server, int worker) const override {
    TensorStore first{{"h", control(server)}};
    const auto own = server.store().find(of_worker("own", worker));
    if (own != server.store().end()) first["own"] = own->second;
    return first;
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const override {
    return Payload{.tensor = server.centre(), .more_tensors = {{"h", control(server)}}};
  }

  Footprint footprint(int workers) const override {
    return {.per_worker = 3,
            .on_server = has_clients_ ? 1.0 : 1 + workers,
            .held_commits = 2.0 * workers};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    // A new tensor, since replies share the old one.
    Tensor h = control(server).clone();
    for (const Commit& commit : round) {
      const Tensor& change = commit.more_tensors.at("h");
      kernels::add_scaled(h, change, 1.0 / population_);
      // A worker that crashes must get its own back, or h would no longer be their mean.
      if (!has_clients_)
        kernels::add_scaled(state(server.store(), of_worker("own", commit.worker), h), change, 1);
    }
    server.store()["h"] = h;
    server.add(mean_delta(server, round), rate_);
  }

 private:
  static Tensor control(const ServerHost& server) {
    const auto found = server.store().find("h");
    return found != server.store().end() ? found->second
                                         : kernels::blank_like(server.centre()).zero_();
  }

  double rate_;
  bool has_clients_ = false;
  int population_ = 1;
};

const RegisterRule<Scaffold> registered({
    .name = "scaffold",
    .summary =
        "local steps that control variates keep from drifting towards a client's own optimum",
    .worker = "step on g - h_i + h; h_i = mean of g; commit d = x - b and the change of h_i; wait",
    .server = "c += outer-lr mean of d; h += (sum of the changes) / population",
    .source = "Karimireddy et al. (2020), arXiv:1910.06378",
    .note = "As in the paper, every client counts the same, whatever its size.",
    .settings = {outer_lr(1)},
    .compression_use = CompressionUse::none,
    .defaults = federated_defaults(),
    .needs_whole_vector = "its replies hold two tensors",
    .takes_clients = true,
});

}  // namespace
}  // namespace parasol
