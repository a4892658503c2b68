// Synchronous data parallelism over a chunked ring: Patarasuk and Yuan (2009), as in Horovod
// (Sergeev and Del Balso, 2018). A chunk is summed in n - 1 hops and handed round in n - 1 more, so
// a step sends 2(n - 1) models in all. A peer that is out of data stays in the ring, adding
// nothing.
#include <ATen/ops/div.h>
#include <ATen/ops/scalar_tensor.h>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/weighing.hpp"

namespace parasol {
namespace {

/// The chunk that this peer sends on that hop, or receives on the one before.
Tensor chunk(const PeerHost& peer, const Tensor& whole, int hop) {
  const std::int64_t count = peer.workers();
  const std::int64_t index = (peer.worker() + 2 * count - hop) % count;
  const std::int64_t first = whole.numel() * index / count;
  return whole.narrow(0, first, whole.numel() * (index + 1) / count - first);
}

class AllReduce final : public Peer {
 public:
  explicit AllReduce(const Settings& settings) : by_rows_(settings.text("weigh") == "rows") {}

  void on_gradient(PeerHost& peer) const override {
    // After a larger budget, a gradient may come in a round that was joined without one.
    if (peer.number("hop") == 0) begin_round(peer);
  }

  bool accepts(const PeerHost& peer, int /*from*/, const Letter& /*letter*/) const override {
    return peer.number("hop") > 0 || !peer.computing();
  }

  void on_letter(PeerHost& peer, int /*from*/, const Letter& letter) const override {
    if (peer.number("hop") == 0) begin_round(peer);
    const auto hop = static_cast<int>(peer.number("hop"));
    Tensor part = letter.tensor;
    Numbers counts = letter.numbers;
    if (hop < peer.workers() && peer.number("samples") > 0) {
      part = kernels::scaled_sum(part, chunk(peer, peer.gradient(), hop), peer.number(weight()));
      for (auto& [name, count] : counts) count += peer.number(name);
    }
    const double total = divisor(counts);
    // A checkpoint may hold the finished chunks undivided.
    if (const auto sum = peer.store().extract("sum")) {
      peer.store()["mean"] = sum.mapped().div(total);
    }
    if (hop >= peer.workers() - 1) {
      // From this hop on, a chunk holds everyone's share.
      Tensor place = chunk(peer, peer.store()["mean"], hop);
      at::div_out(place, part, at::scalar_tensor(total, part.scalar_type()));
    }
    if (hop < 2 * (peer.workers() - 1)) return pass_on(peer, part, counts);
    end_round(peer, peer.store().extract("mean").mapped(), counts);
  }

 private:
  const char* weight() const { return by_rows_ ? "samples" : "labels"; }

  /// Batches without a counted label sum to zero, whatever they are divided by.
  double divisor(const Numbers& counts) const {
    return counts.at(weight()) > 0 ? counts.at(weight()) : 1;
  }

  void begin_round(PeerHost& peer) const {
    const Numbers own{{"samples", peer.samples()}, {"labels", peer.labels()}};
    for (const auto& [name, count] : own) peer.numbers()[name] = count;
    const Tensor first = peer.samples() > 0
                             ? chunk(peer, peer.gradient(), 0).mul(own.at(weight()))
                             : kernels::blank_like(chunk(peer, peer.replica(), 0)).zero_();
    if (peer.workers() == 1) return end_round(peer, first.div(divisor(own)), own);
    peer.store()["mean"] = kernels::blank_like(peer.replica());
    pass_on(peer, first, own);
  }

  static void pass_on(PeerHost& peer, const Tensor& part, const Numbers& counts) {
    peer.send((peer.worker() + 1) % peer.workers(), {.tensor = part, .numbers = counts});
    ++peer.numbers()["hop"];
  }

  void end_round(PeerHost& peer, const Tensor& mean, const Numbers& counts) const {
    peer.optimizer_step(mean, static_cast<std::int64_t>(counts.at("samples")));
    peer.numbers()["hop"] = 0;
    if (peer.number("samples") > 0) return peer.end_step();
    if (peer.gradient().defined()) begin_round(peer);
  }

  bool by_rows_;
};

const RegisterRule<AllReduce> registered({
    .name = "allreduce",
    .summary = "synchronous SGD without a server: gradients are summed round a ring",
    .worker = "sum the gradients in n chunks over 2(n - 1) hops; one optimizer step on their mean",
    .server = "none",
    .source = "Patarasuk and Yuan (2009); Sergeev and Del Balso (2018)",
    .settings = {weigh_setting()},
});

}  // namespace
}  // namespace parasol
