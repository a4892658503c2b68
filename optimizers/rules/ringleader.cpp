// Ringleader ASGD: Maranjyan and Richtarik (2025), algorithm 1, for workers with different data.
// A round first fills a table with gradients of every worker. It then makes one update per worker,
// as each reports, and only that worker gets the new centre. A round needs live workers only.

#include <algorithm>

#include "optimizers/registry.hpp"
#include "optimizers/rules/gradients.hpp"
#include "optimizers/rules/state.hpp"

namespace parasol {
namespace {

std::span<double> column(ServerHost& server, const std::string& name) {
  return numbers(server.store(), name, server.workers());
}

Tensor& sum_of(ServerHost& server, const std::string& table, int worker) {
  return state(server.store(), of_worker(table, worker), server.centre());
}

bool all_live_have(ServerHost& server, const std::string& name) {
  const auto values = column(server, name);
  for (int worker = 0; worker < server.workers(); ++worker) {
    if (values[worker] == 0 && server.is_live(worker)) return false;
  }
  return true;
}

void update(ServerHost& server) {
  const auto counts = column(server, "table");
  const auto rows = static_cast<double>(server.workers() - std::ranges::count(counts, 0));
  Tensor mean = kernels::blank_like(server.centre()).zero_();
  for (int worker = 0; worker < server.workers(); ++worker) {
    if (counts[worker] == 0) continue;
    kernels::add_scaled(mean, sum_of(server, "table", worker), 1 / (counts[worker] * rows));
  }
  server.optimizer_step(mean);
}

class Ringleader final : public GradientRule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const int worker = commit.worker;
    server.store().erase("reply");
    double& answered = column(server, "answered")[worker];
    const std::string table = answered > 0 ? "next" : "table";
    kernels::add_scaled(sum_of(server, table, worker), commit.tensor, 1);
    ++column(server, table)[worker];
    if (answered == 0 && all_live_have(server, "table")) {
      update(server);
      answered = 1;

      number(server.store(), "reply") = worker;
    }
    return Verdict::applied;
  }

  void on_change(ServerHost& server) const override {
    if (server.live_workers() == 0 || !all_live_have(server, "answered")) return;
    for (int worker = 0; worker < server.workers(); ++worker) {
      std::swap(sum_of(server, "table", worker).zero_(), sum_of(server, "next", worker));
    }
    std::ranges::copy(column(server, "next"), column(server, "table").begin());
    for (const char* name : {"next", "answered"}) server.store().erase(name);
  }

  Tensor read(const ServerHost& server, int worker) const override {
    const auto reply = server.store().find("reply");
    const bool due = reply != server.store().end() && reply->second.item<double>() == worker;
    return due || !server.served(worker).defined() ? server.centre() : server.served(worker);
  }
  Footprint footprint(int workers) const override { return {.on_server = 2.0 * workers}; }
};

const RegisterRule<Ringleader> registered({
    .name = "ringleader",
    .summary = "asynchronous SGD for unequal data: every update weighs all workers equally",
    .worker = "commit one batch's gradient g; x = c after its last own update",
    .server = "once all have sent, one optimizer step per worker on the mean of their mean g",
    .source = "Maranjyan and Richtarik (2025), arXiv:2509.22860",
    .takes_window = false,
    .optimizer_use = OptimizerUse::on_server,
});

}  // namespace
}  // namespace parasol
