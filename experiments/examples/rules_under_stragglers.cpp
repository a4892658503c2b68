// Synchronous against asynchronous rules, each with its rate tuned, with and without stragglers.
//
//   build/bin/rules_under_stragglers --out stragglers
//   parasol table stragglers --baseline sync

#include "experiments/cli/sweep_main.hpp"

namespace {

void describe(parasol::Sweep& sweep) {
  sweep.set("problem", "tridiagonal:20").set("noise", 0.01).set("optimizer", "sgd");
  sweep.set("workers", 16).set("max-time", 20).set("eval-seconds", 0.05).set("log-every", 10);
  sweep.vary("rule", {"sync", "downpour", "dynsgd"});
  sweep.vary("cluster", {"uniform", "stragglers"});
  sweep.vary("lr", {.from = 0.01, .to = 3, .log = true}, 6);
  sweep.vary("seed", {1, 2, 3});
  sweep.tuning = {.axes = {"lr"}, .criterion = parasol::Criterion::time_to_target, .target = 2e-3};
}

}  // namespace

int main(int argc, char** argv) { return parasol::sweep_main(argc, argv, describe); }
