#include "experiments/cli/sweep_main.hpp"

int main(int argc, char** argv) {
  return parasol::sweep_main(argc, argv, [](parasol::Sweep& sweep) {
    sweep.set("problem", "quadratic").set("optimizer", "sgd").set("lr", 0.1);
    sweep.set("workers", 1).set("steps", 1).vary("rule", {"halved", "downpour"});
  });
}
