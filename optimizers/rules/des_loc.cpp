// DES-LOC: Iacob et al. (2025). The weights are averaged after each window, and the
// optimizer's moments more seldom. The paper takes a step's gradient before that step's average.
// Here a window begins from the average, as under averaging.
//
// The paper's experiments use ADOPT. Under Adam, a worker that has had no gradient for some weight
// would divide the others' first moment by eps, and diverge. So its second moment is raised there.

#include <algorithm>

#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"

namespace parasol {
namespace {

class DesLoc final : public BarrierRule {
 public:
  explicit DesLoc(const Settings& settings)
      : first_(settings.integer("first-every")),
        second_(settings.integer("second-every")),
        bound_(settings.real("bound")) {}

  void fit_to(const RunFacts& run) override {
    if (run.resets_optimizer) first_ = second_ = 0;
  }

  Payload commit(WorkerHost& worker) const override {
    Payload payload = Rule::commit(worker);
    for (const auto& [name, moment] : worker.moments()) {
      const std::int64_t period = period_of(name);
      if (period > 0 && (worker.version() + 1) % period == 0)
        payload.more_tensors[name] = moment.clone();
    }
    return payload;
  }

  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    worker.set_pulled(reply.tensor);
    on_pull(worker);
    const TensorStore& moments = worker.moments();
    for (const auto& [name, mean] : reply.more_tensors) {
      if (!moments.contains(name)) continue;
      const std::string second = name == "mean" ? "square" : name + "_sq";
      if (bound_ > 0 && moments.contains(second) && !reply.more_tensors.contains(second))
        make_room(moments.at(second), moments.at(name), mean);
      moments.at(name).copy_(mean);
    }
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const override {
    return Payload{.tensor = server.centre(), .more_tensors = server.store()};
  }

  Footprint footprint(int workers) const override {
    return {.on_server = 2, .held_commits = 3.0 * workers};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    server.add(mean_delta(server, round));
    TensorStore& means = server.store() = {};
    std::map<std::string, double> senders;
    for (const Commit& commit : round) {
      for (const auto& [name, moment] : commit.more_tensors)
        means[name] = senders[name]++ > 0 ? means[name].add(moment) : moment.clone();
    }
    for (const auto& [name, sum] : means) sum.div_(senders[name]);
  }

 private:
  /// Keeps mean / root of square within `bound` times the largest that the worker has, or 1.
  void make_room(const Tensor& square, const Tensor& own, const Tensor& mean) const {
    const Tensor largest = own.square().div_(square).nan_to_num_(0, 0, 0).max().clamp_min(1);
    square.clamp_min_(mean.div(bound_).square_().div_(largest));
  }

  /// By the names of the built-in optimizers, and of torch.optim's.
  std::int64_t period_of(std::string_view name) const {
    const std::string_view kind = name.substr(name.rfind('.') + 1);
    const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
      return std::ranges::any_of(names, [&](auto each) { return kind.starts_with(each); });
    };
    if (is_one_of({"square", "sum", "exp_avg_sq", "max_exp_avg_sq", "exp_inf"})) return second_;
    return is_one_of({"mean", "velocity", "exp_avg", "momentum_buffer", "grad_avg"}) ? first_ : 0;
  }

  std::int64_t first_;
  std::int64_t second_;
  double bound_;
};

const RegisterRule<DesLoc> registered({
    .name = "des-loc",
    .summary = "local Adam that averages the weights often, and the moments more seldom",
    .worker = "commit d = x - b, with the moments that are due; wait; take the means",
    .server = "c += mean of d, once all have committed; the mean of each moment",
    .source = "Iacob et al. (2025), arXiv:2505.22549",
    .note = "With both periods 1 it is Local Adam. The paper also clips: give clip-value.",
    .settings =
        {Setting::integer("first-every", "windows between means of the first moment, 0 for never")
             .by_default(3)
             .at_least(0),
         Setting::integer("second-every", "the same for the second").by_default(6).at_least(0),
         Setting::real("bound",
                       "on how many times larger Adam's steps get from a mean of the first moment "
                       "alone, 0 for none")
             .by_default(10)
             .at_least(0)},
    .compression_use = CompressionUse::none,
    .takes_aggregator = true,
    .defaults = {.window = 32},
    .needs_whole_vector = "it has replies of its own",
});

}  // namespace
}  // namespace parasol
