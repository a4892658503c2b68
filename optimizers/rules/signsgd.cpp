// signSGD and Signum with majority vote: Bernstein et al. (2018). One bit cannot hold a zero or a
// tie. By default a coin decides, since always taking +1 makes such weights drift.

#include <ATen/ops/empty.h>

#include "optimizers/compression/bytes.hpp"
#include "optimizers/devices/transfer.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

/// Each is 1 or -1.
Tensor unpacked(const Tensor& bits, const Tensor& like) {
  const Tensor signs = at::empty({like.numel()}, at::kChar);
  auto* sign = signs.data_ptr<std::int8_t>();
  ByteReader packed(bits, bytes_for_bits(like.numel(), 1));
  take_bits(packed, like.numel(), 1, [&](std::int64_t i, std::int64_t bit) {
    sign[i] = static_cast<std::int8_t>(2 * bit - 1);
  });
  return moved_to(signs.to(like.scalar_type()), like.device());
}

class SignSgd final : public BarrierRule {
 public:
  explicit SignSgd(const Settings& settings)
      : momentum_(settings.real("momentum")),
        decay_(settings.real("decay")),
        tosses_(settings.text("ties") == "random") {}

  void step(WorkerHost& worker) const override {
    const Tensor gradient = worker.gradient(worker.replica());
    state(worker.store(), "velocity", gradient).mul_(momentum_).add_(gradient, 1 - momentum_);
  }

  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::gradient,
            .tensor = packed(worker.store().at("velocity"), worker.random())};
  }

  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    descend(worker.replica(), reply.tensor, reply.scalars.at("lr"));
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const override {
    return Payload{.tensor = server.store().at("vote"),
                   .scalars = {{"lr", server.store().at("lr").item<double>()}}};
  }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    const Tensor votes = kernels::blank_like(server.centre()).zero_();
    for (const Commit& commit : round) votes.add_(unpacked(commit.tensor, votes));
    const Tensor& vote = server.store()["vote"] =
        packed(votes, server.shared_random(server.version()));
    server.set_centre(
        descend(server.centre().clone(), vote, number(server.store(), "lr") = server.lr()));
  }

 private:
  Tensor descend(const Tensor& weights, const Tensor& vote, double lr) const {
    return weights.mul_(1 - lr * decay_).sub_(unpacked(vote, weights), lr);
  }

  Tensor packed(const Tensor& values, const RandomStream& coins) const {
    const Tensor signs = on_host(values).sign().to(at::kChar);
    const auto* sign = signs.const_data_ptr<std::int8_t>();
    ByteWriter bits(bytes_for_bits(values.numel(), 1));
    put_bits(bits, values.numel(), 1, [&](std::int64_t i) {
      return sign[i] != 0 ? sign[i] > 0 : !tosses_ || coins.bits(i) % 2 == 1;
    });
    return bits.bytes();
  }

  double momentum_;
  double decay_;
  bool tosses_;
};

const RegisterRule<SignSgd> registered({
    .name = "signsgd",
    .summary = "workers vote on each weight's direction, with one bit each way",
    .worker = "v = momentum v + (1 - momentum) g; commit sign(v); wait; step as the server does",
    .server = "c -= lr (sign(sum of the signs) + decay c), once all have committed",
    .source = "Bernstein et al. (2018), arXiv:1802.04434 and 1810.05291",
    .note = "With rule.momentum 0.9 it is Signum.",
    .settings = {rule_momentum(0),
                 Setting::real("decay", "decoupled weight decay").by_default(0).at_least(0),
                 Setting::text("ties", "the sign of 0")
                     .one_of({"random", "positive"})
                     .by_default("random")},
    .takes_window = false,
    .optimizer_use = OptimizerUse::none,
    .compression_use = CompressionUse::none,
    .needs_whole_vector = "it has replies of its own",
});

}  // namespace
}  // namespace parasol
