#pragma once

#include "optimizers/rule.hpp"

namespace parasol {

/// Asynchronous SGD: the server's optimizer steps on each gradient as it arrives.
class GradientRule : public SendsGradients<Rule> {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.optimizer_step(commit.tensor);
    return Verdict::applied;
  }
};

}  // namespace parasol
