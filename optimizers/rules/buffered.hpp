#pragma once

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/rule.hpp"

namespace parasol {

/// Holds commits from anyone, who carry on meanwhile, and makes one update from each full buffer.
/// What is left at the end is divided by the full size too, so no commit gains weight.
class BufferedRule : public Rule {
 public:
  Verdict on_commit(ServerHost& /*server*/, const Commit& /*commit*/) const override {
    return Verdict::held;
  }

  void on_change(ServerHost& server) const final {
    if (server.held_commits() >= size()) on_finish(server);
  }

  void on_finish(ServerHost& server) const final {
    if (server.held_commits() == 0) return;
    Tensor mean = kernels::blank_like(server.centre()).zero_();
    double total = 0;
    for (const Commit& commit : server.take_held()) {
      kernels::add_scaled(mean, commit.tensor, weight(commit) / static_cast<double>(size()));
      total += weight(commit);
    }
    on_weighted_buffer(server, mean, total / static_cast<double>(size()));
  }

  Footprint footprint(int /*workers*/) const override {
    return {.held_commits = static_cast<double>(size())};
  }

  std::int64_t round_size(int /*workers*/) const override { return size(); }

 protected:
  virtual std::int64_t size() const = 0;
  virtual double weight(const Commit& /*commit*/) const { return 1; }
  virtual void on_buffer(ServerHost& server, const Tensor& mean) const = 0;
  /// For a rule that also needs the mean of the weights.
  virtual void on_weighted_buffer(ServerHost& server, const Tensor& mean, double /*weight*/) const {
    on_buffer(server, mean);
  }
};

}  // namespace parasol
