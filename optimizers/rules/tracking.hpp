#pragma once

#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {

/// The server has an estimate h of each worker's gradient, and steps on their mean. A commit is a
/// compressed correction of h, or else exact, and then replaces it. So a worker that has lost its
/// memory is in step again after one commit.
class TrackingRule : public BarrierRule {
 public:
  Payload commit(WorkerHost& worker) const override {
    const auto exact = worker.store().extract("exact");
    return {.kind = Payload::Kind::gradient,
            .tensor = exact ? exact.mapped() : worker.store().extract("correction").mapped(),
            .exact = !exact.empty()};
  }

  void on_sent(WorkerHost& worker, const Payload& arriving) const override {
    track(worker.store()["estimate"], arriving);
  }

  Footprint footprint(int workers) const override {
    const auto count = static_cast<double>(workers);
    return {.per_worker = 3, .on_server = count, .held_commits = count};
  }

 protected:
  /// The factor on a correction as it arrives.
  virtual double scale() const { return 1; }

  static double variance_of_unbiased(const RunFacts& run) {
    if (run.compression_variance) return *run.compression_variance;
    throw InputError("this rule needs a compression that is right on average: use rand-k or qsgd");
  }

  /// The gradient here, and on the same batch at the centre before.
  static std::pair<Tensor, Tensor> two_gradients(WorkerHost& worker) {
    Tensor& before = worker.store().try_emplace("previous", worker.pulled()).first->second;
    std::pair both{worker.gradient(worker.replica()), worker.gradient(before)};
    before = worker.pulled();
    return both;
  }

  void on_round(ServerHost& server, const std::vector<Commit>& round) const final {
    std::vector<bool> sent(static_cast<std::size_t>(server.workers()));
    for (const Commit& commit : round) {
      track(server.store()[of_worker("estimate", commit.worker)], commit);
      sent[static_cast<std::size_t>(commit.worker)] = true;
    }
    Tensor sum = kernels::blank_like(server.centre()).zero_();
    double count = 0;
    for (int worker = 0; worker < server.workers(); ++worker) {
      const auto found = server.store().find(of_worker("estimate", worker));
      const bool counts = server.is_live(worker) || sent[static_cast<std::size_t>(worker)];
      if (!counts || found == server.store().end()) continue;
      kernels::add_scaled(sum, found->second, 1);
      ++count;
    }
    server.optimizer_step(sum.div_(count));
  }

 private:
  void track(Tensor& estimate, const Payload& payload) const {
    estimate =
        payload.exact ? payload.tensor : kernels::scaled_sum(estimate, payload.tensor, scale());
  }
};

/// Adds what such rules have in common.
inline RuleInfo tracking(RuleInfo info, const char* compression, double lr) {
  info.server = "h_i += q, or h_i = g if that is sent whole; one optimizer step on the mean of h_i";
  info.takes_window = false;
  info.optimizer_use = OptimizerUse::on_server;
  info.compression_use = CompressionUse::tracked;
  info.defaults = {.optimizer = "sgd", .lr = lr, .compression = compression};
  info.needs_whole_vector = "its compressor chooses among all weights";
  return info;
}

}  // namespace parasol
