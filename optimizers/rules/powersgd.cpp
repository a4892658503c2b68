// PowerSGD: Vogels, Karimireddy and Jaggi (2019), algorithms 1 and 2. A step has two exchanges: the
// vectors and each matrix' A Q, and then each A^T P. All take the same step on what they then know.

#include <algorithm>
#include <utility>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linalg_qr.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/rules/outer.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

constexpr std::int64_t first_exchange = 0;
constexpr std::int64_t second_exchange = 1;

/// A tensor, with its places in the flat P and Q. One that travels whole lies in P.
struct Factors {
  Layer layer;
  std::int64_t rank = 0;
  WeightRange left;
  WeightRange right;

  Tensor p(const Tensor& flat) const { return left.of(flat).view({-1, rank}); }
  Tensor q(const Tensor& flat) const { return right.of(flat).view({-1, rank}); }
};

class PowerSgd final : public BarrierRule {
 public:
  explicit PowerSgd(Settings settings) : settings_(std::move(settings)) {}

  void fit_to(const RunFacts& run) override {
    std::int64_t left = 0;
    for (const Layer& layer : run.layers) {
      std::int64_t rank = std::min({settings_.integer("rank"), layer.rows(), layer.columns()});
      const auto sent = static_cast<double>(rank * (layer.rows() + layer.columns()));
      if (layer.shape.size() < 2 ||
          settings_.real("least-ratio") * sent > static_cast<double>(layer.range.size)) {
        rank = 0;
      }
      const std::int64_t size = rank > 0 ? rank * layer.rows() : layer.range.size;
      all_.push_back({layer, rank, {left, size}, {right_size_, rank * layer.columns()}});
      left += size;
      right_size_ += rank * layer.columns();
    }
  }

  void step(WorkerHost& worker) const override {
    state(worker.store(), "error", worker.replica()).add_(worker.gradient(worker.replica()));
  }

  Payload commit(WorkerHost& worker) const override {
    TensorStore& store = worker.store();
    const bool is_second = number(store, "has_sent") > 0;
    if (!store.contains("q")) store["q"] = first_q(worker);
    std::vector<Tensor> parts;
    for (const Factors& each : all_) {
      const Tensor a = each.layer.matrix_of(store["error"]);
      if (!is_second) parts.push_back((each.rank > 0 ? a.mm(each.q(store["q"])) : a).flatten());
      if (!is_second || each.rank == 0) continue;
      const Tensor own = a.t().mm(each.p(store["p"]));
      parts.push_back(own.flatten());
      // Against the shared product, errors would grow and cancel only while no worker is lost.
      a.sub_(each.p(store["p"]).mm(own.t()));
    }
    return {.kind = Payload::Kind::gradient,
            .tensor = at::cat(parts),
            .tag = is_second ? second_exchange : first_exchange,
            .last = is_second || right_size_ == 0};
  }

  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    TensorStore& store = worker.store();
    store[reply.tag == first_exchange ? "p" : "q"] = reply.tensor;
    // A worker that joins between the two exchanges sends its first again after the second.
    for (const Factors& each : all_) {
      if (each.rank == 0 && reply.tag == first_exchange) each.layer.of(store["error"]).zero_();
    }
    const bool is_over = reply.scalars.contains("lr");
    number(store, "has_sent") = is_over ? 0 : 1;
    if (!is_over) return;
    const Tensor mean = approximation(store, worker.replica());
    kernels::add_scaled(worker.replica(), direction(store, mean), -reply.scalars.at("lr"));
  }

  std::optional<Payload> reply(const ServerHost& server, int /*worker*/) const override {
    const TensorStore& store = server.store();
    if (!store.contains("lr")) return Payload{.tensor = store.at("p"), .tag = first_exchange};
    return Payload{.tensor = store.at(right_size_ > 0 ? "q" : "p"),
                   .scalars = {{"lr", store.at("lr").item<double>()}},
                   .tag = right_size_ > 0 ? second_exchange : first_exchange};
  }

  TensorStore first_store(const ServerHost& server, int /*worker*/) const override {
    return server.store();
  }

  Footprint footprint(int /*workers*/) const override { return {.per_worker = 2, .on_server = 1}; }

 protected:
  void on_round(ServerHost& server, const std::vector<Commit>& round) const override {
    TensorStore& store = server.store();
    const std::int64_t exchange = std::ranges::max(round, {}, &Commit::tag).tag;
    Tensor sum;
    double count = 0;
    for (const Commit& commit : round) {
      if (commit.tag == exchange) sum = count++ > 0 ? sum.add(commit.tensor) : commit.tensor;
    }
    const Tensor& mean = store[exchange == first_exchange ? "p" : "q"] = sum.div(count);
    store.erase("lr");
    if (exchange == first_exchange && right_size_ > 0) {
      for (const Factors& each : all_) {
        if (each.rank > 0) each.p(mean).copy_(std::get<0>(at::linalg_qr(on_host(each.p(mean)))));
      }
      return;
    }
    server.add(direction(store, approximation(store, server.centre())),
               -(number(store, "lr") = server.lr()));
  }

 private:
  Tensor first_q(WorkerHost& worker) const {
    const Tensor q = at::empty({right_size_}, at::kDouble);
    const RandomStream random = worker.shared_random(0);
    for (std::int64_t i = 0; i < right_size_; ++i) q.data_ptr<double>()[i] = random.normal(i);
    return moved_to(q.to(worker.replica().scalar_type()), worker.replica().device());
  }

  Tensor approximation(TensorStore& store, const Tensor& like) const {
    const Tensor mean = kernels::blank_like(like);
    for (const Factors& each : all_) {
      each.layer.range.of(mean).copy_(each.rank > 0
                                          ? each.p(store["p"]).mm(each.q(store["q"]).t()).flatten()
                                          : each.left.of(store["p"]));
    }
    return mean;
  }

  Tensor direction(TensorStore& store, const Tensor& mean) const {
    return state(store, "velocity", mean).mul_(settings_.real("momentum")).add_(mean).add(mean);
  }

  Settings settings_;
  std::vector<Factors> all_;
  std::int64_t right_size_ = 0;
};

const RegisterRule<PowerSgd> registered({
    .name = "powersgd",
    .summary = "synchronous SGD on a low-rank approximation of each matrix' mean gradient",
    .worker = "A = g + e; commit A Q; commit A^T P; e = A - P P^T A; step as the server does",
    .server = "P = orthonormal mean of A Q; Q = mean of A^T P; G = P Q^T; v = momentum v + G; "
              "c -= lr (G + v)",
    .source = "Vogels, Karimireddy and Jaggi (2019), arXiv:1905.13727",
    .note = "Each step is two commits, of which the first has no steps.",
    .settings = {Setting::integer("rank", "of the approximation").by_default(2).at_least(1),
                 Setting::real("least-ratio", "a matrix that would shrink less travels whole")
                     .by_default(2)
                     .at_least(0),
                 rule_momentum(0.9)},
    .takes_window = false,
    .optimizer_use = OptimizerUse::none,
    .compression_use = CompressionUse::none,
    .defaults = {.optimizer = "sgd", .lr = 0.02},
    .needs_whole_vector = "it factors each matrix",
});

}  // namespace
}  // namespace parasol
