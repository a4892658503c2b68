// Ringleader ASGD: Maranjyan and Richtarik (2025), algorithm 1, for workers with different data.
// A round first fills a table with gradients of every worker. It then makes one update per worker,
// as each reports, and only that worker gets the new centre. A round needs live workers only.

#include <algorithm>
#include <utility>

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

/// The search goes on from the worker at which it stopped last.
bool all_live_have(ServerHost& server, const std::string& name) {
  const auto values = column(server, name);
  double& next = number(server.store(), "searched " + name);
  auto worker = static_cast<int>(next);
  while (worker < server.workers() && (values[worker] != 0 || !server.is_live(worker))) ++worker;
  next = worker;
  return worker >= server.workers();
}

/// Adds the worker's mean gradient to the sum of all, or with a sign of -1 takes it out.
void count_row(ServerHost& server, int worker, double sign) {
  const double count = column(server, "table")[worker];
  if (count == 0 || !server.store().contains("means")) return;
  kernels::add_scaled(server.store().at("means"), sum_of(server, "table", worker), sign / count);
  number(server.store(), "rows") += sign;
}

void update(ServerHost& server) {
  TensorStore& store = server.store();
  if (!store.contains("means")) {
    state(store, "means", server.centre());
    number(store, "rows") = 0;
    for (int worker = 0; worker < server.workers(); ++worker) count_row(server, worker, 1);
  }
  server.optimizer_step(store.at("means").div(number(store, "rows")));
}

class Ringleader final : public GradientRule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    const int worker = commit.worker;
    server.store().erase("reply");
    number(server.store(), "committer") = worker;
    double& answered = column(server, "answered")[worker];
    const std::string table = answered > 0 ? "next" : "table";
    if (answered == 0) count_row(server, worker, -1);
    kernels::add_scaled(sum_of(server, table, worker), commit.tensor, 1);
    ++column(server, table)[worker];
    if (answered == 0) count_row(server, worker, 1);
    if (answered == 0 && all_live_have(server, "table")) {
      update(server);
      answered = 1;

      number(server.store(), "reply") = worker;
    }
    return Verdict::applied;
  }

  void on_change(ServerHost& server) const override {
    TensorStore& store = server.store();
    const auto search_again = [&] {
      for (const char* name : {"searched table", "searched answered"}) store.erase(name);
    };
    const auto live = static_cast<double>(server.live_workers());
    const double before = std::exchange(number(store, "live"), live);
    // A worker that has come may lie before where the searches stand. One can be recalled by the
    // very commit with which another retires.
    const auto committer = store.extract("committer");
    const bool retired = committer && !server.is_live(committer.mapped().item<int>());
    if (!committer || live != before - (retired ? 1 : 0)) search_again();
    if (server.live_workers() == 0 || !all_live_have(server, "answered")) return;
    for (int worker = 0; worker < server.workers(); ++worker) {
      std::swap(sum_of(server, "table", worker).zero_(), sum_of(server, "next", worker));
    }
    std::ranges::copy(column(server, "next"), column(server, "table").begin());
    for (const char* name : {"next", "answered", "means"}) store.erase(name);
    search_again();
  }

  Tensor read(const ServerHost& server, int worker) const override {
    const auto reply = server.store().find("reply");
    const bool due = reply != server.store().end() && reply->second.item<double>() == worker;
    return due || !server.served(worker).defined() ? server.centre() : server.served(worker);
  }
  Footprint footprint(int workers) const override { return {.on_server = 2.0 * workers + 1}; }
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
