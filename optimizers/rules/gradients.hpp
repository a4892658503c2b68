#pragma once

#include "optimizers/rule.hpp"

namespace parasol {

/// The worker's half of a rule that commits one batch's gradient. Such a rule takes no window.
template <class ServerHalf>
class SendsGradients : public ServerHalf {
 public:
  void step(WorkerHost& worker) const override {
    worker.store()["gradient"] = worker.gradient(worker.replica());
  }

  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::gradient, .tensor = worker.store().extract("gradient").mapped()};
  }
};

/// Asynchronous SGD: the server's optimizer steps on each gradient as it arrives.
class GradientRule : public SendsGradients<Rule> {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.optimizer_step(commit.tensor);
    return Verdict::applied;
  }
};

}  // namespace parasol
