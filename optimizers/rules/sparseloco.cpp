// SparseLoCo: Sarfi et al. (2025). Error feedback takes the place of DiLoCo's outer
// momentum. The paper takes the mean over all workers, and its code over those that sent a value.

#include <algorithm>

#include "optimizers/rules/all_gather.hpp"
#include "optimizers/rules/outer.hpp"

namespace parasol {
namespace {

class SparseLoCo final : public AllGatherRule {
 public:
  using AllGatherRule::AllGatherRule;

  void fit_to(const RunFacts& run) override {
    const std::int64_t bits = settings().integer("bits");
    set_format({run.layers,
                {.side = settings().integer("chunk"),
                 .keep = settings().integer("keep"),
                 .in_proportion = true,
                 .bins = bits > 0 ? std::int64_t{1} << bits : 0}});
  }

  Payload commit(WorkerHost& worker) const override {
    const Tensor delta = Rule::commit(worker).tensor;
    const Tensor& error = state(worker.store(), "error", delta);
    return take_largest(error.mul_(settings().real("error-decay")).add_(delta));
  }

 protected:
  double rate(const ServerHost& server, const std::vector<Commit>& round) const override {
    // As under averaging, a worker that the budget's end cut out of the round has not moved.
    const auto retired = std::ranges::count_if(
        round, [&](const Commit& commit) { return !server.is_live(commit.worker); });
    const double share =
        static_cast<double>(round.size()) / static_cast<double>(server.live_workers() + retired);
    return settings().real("outer-lr") * (merges_all() ? share : 1);
  }

  Tensor stepped(const Tensor& centre, const Tensor& merged, double rate) const override {
    return kernels::scaled_sum(centre, merged, rate);
  }
};

const RegisterRule<SparseLoCo> registered({
    .name = "sparseloco",
    .summary = "local steps, of whose change only the largest values travel, in two bits",
    .worker = "e = error-decay e + x - b; commit q = quantised top-k of each chunk; e -= q; wait",
    .server = "all get every q; c += outer-lr (their mean)",
    .source = "Sarfi et al. (2025), arXiv:2508.15706",
    .settings =
        {Setting::real("error-decay", "factor on e").by_default(0.95).at_least(0).at_most(1),
         Setting::integer("keep", "values per full chunk; a smaller one keeps the same share")
             .by_default(64)
             .at_least(1)
             .at_most(1e8),
         AllGatherRule::chunk_setting(),
         Setting::integer("bits", "for each value, or 0 to send it as it is")
             .by_default(2)
             .at_least(0)
             .at_most(8),
         AllGatherRule::merge_setting("all"), outer_lr(1)},
    .compression_use = CompressionUse::none,
    .defaults = {.window = 30},
    .needs_whole_vector = "it cuts each tensor into chunks",
});

}  // namespace
}  // namespace parasol
