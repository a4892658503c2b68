#pragma once

#include <ATen/ops/stack.h>

#include "optimizers/compression/chunked_top_k.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {

/// Each worker sends the largest values of its "error", and keeps the rest. The reply holds all
/// workers' messages, from which everyone takes the same step.
class AllGatherRule : public BarrierRule {
 public:
  explicit AllGatherRule(Settings settings) : settings_(std::move(settings)) {}

  void on_reply(WorkerHost& worker, const Payload& reply) const final {
    worker.set_pulled(next(worker.pulled(), reply.tensor, reply.scalars.at("rate")));
    on_pull(worker);
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const final {
    return Payload{.tensor = server.store().at("messages"),
                   .scalars = {{"rate", server.store().at("rate").item<double>()}}};
  }

  Footprint footprint(int /*workers*/) const final { return {.per_worker = 2}; }

  static Setting chunk_setting() {
    return Setting::integer("chunk", "the most that a chunk's side may be")
        .by_default(64)
        .at_least(1)
        .at_most(4096);
  }

  static Setting merge_setting(const char* fallback) {
    return Setting::text("merge",
                         "a value is the mean over all workers, or over those that sent it")
        .one_of({"all", "senders"})
        .by_default(fallback);
  }

 protected:
  virtual double rate(const ServerHost& server, const std::vector<Commit>& round) const = 0;
  virtual Tensor stepped(const Tensor& centre, const Tensor& merged, double rate) const = 0;

  const Settings& settings() const { return settings_; }
  bool merges_all() const { return settings_.text("merge") == "all"; }
  void set_format(ChunkedTopK format) { format_ = std::move(format); }

  Payload take_largest(const Tensor& error) const {
    const Tensor message = format_.pack(error);
    error.sub_(format_.merged(message.unsqueeze(0), error, 1));
    return {.tensor = message};
  }

  void on_round(ServerHost& server, const std::vector<Commit>& round) const final {
    std::vector<Tensor> all;
    all.reserve(round.size());
    for (const Commit& commit : round) all.push_back(commit.tensor);
    const Tensor& messages = server.store()["messages"] = at::stack(all);
    const double own_rate = number(server.store(), "rate") = rate(server, round);
    server.set_centre(next(server.centre(), messages, own_rate));
  }

 private:
  Tensor next(const Tensor& centre, const Tensor& messages, double own_rate) const {
    const double divisor = merges_all() ? static_cast<double>(messages.size(0)) : 0;
    return stepped(centre, format_.merged(messages, centre, divisor), own_rate);
  }

  Settings settings_;
  ChunkedTopK format_;
};

}  // namespace parasol
