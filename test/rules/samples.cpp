// A plug-in for test_plugins.py: rules with one fault each, a problem and a model.

#include <csignal>
#include <fstream>
#include <iterator>
#include <random>
#include <thread>

#include <ATen/ops/zeros.h>

#include "experiments/plugins/plugin.hpp"
#include "optimizers/registry.hpp"

namespace parasol {
namespace {

template <void (*update)(ServerHost&, const Commit&)>
struct OnCommit : Rule {
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    update(server, commit);
    return Verdict::applied;
  }
};

void wrong_sign(ServerHost& server, const Commit& commit) { server.add(commit.tensor, -1); }

void scales_in_place(ServerHost& server, const Commit& commit) {
  server.add(commit.tensor.mul_(0.5));
}

void own_dice(ServerHost& server, const Commit& commit) {
  server.add(commit.tensor, 1.0 / (1 + std::random_device()() % 3));
}

void uses_a_norm(ServerHost& server, const Commit& commit) {
  server.add(commit.tensor, 1 / (1 + commit.tensor.norm().item<double>()));
}

void only_double(ServerHost& server, const Commit& commit) {
  server.add(commit.tensor.to(at::kDouble));
}

void crashes(ServerHost& /*server*/, const Commit& /*commit*/) { std::raise(SIGSEGV); }

void hangs(ServerHost& /*server*/, const Commit& /*commit*/) {
  std::this_thread::sleep_for(std::chrono::hours(1));
}

struct OwnMemory : Rule {
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.add(commit.tensor, 1 - 1.0 / ++seen);
    return Verdict::applied;
  }

  mutable int seen = 0;
};

struct NeverReads : Rule {
  bool may_read(const ServerHost& server, int /*worker*/) const override {
    return server.version() < 9;
  }
};

RuleInfo called(std::string name, std::vector<Setting> settings = {}) {
  RuleInfo info;
  info.name = std::move(name);
  info.settings = std::move(settings);
  return info;
}

// Built-in rules have these settings too, as a number and a whole number.
const RegisterRule<OnCommit<wrong_sign>> first(called("wrong-sign", {Setting::flag("power", ""),
                                                                     Setting::real("bound", "")}));
const RegisterRule<OnCommit<scales_in_place>> second(called("scales-in-place"));
const RegisterRule<OnCommit<own_dice>> third(called("own-dice"));
const RegisterRule<OnCommit<uses_a_norm>> fourth(called("uses-a-norm"));
const RegisterRule<OnCommit<only_double>> fifth(called("only-double"));
const RegisterRule<OnCommit<crashes>> sixth(called("crashes"));
const RegisterRule<OnCommit<hangs>> seventh(called("hangs"));
const RegisterRule<OwnMemory> eighth(called("own-memory"));
const RegisterRule<NeverReads> ninth(called("never-reads"));

double bowl(TestFunction::Point x, std::span<double> gradient) {
  for (std::size_t i = 0; i < x.size(); ++i) gradient[i] = 2 * x[i];
  return x[0] * x[0] + x[1] * x[1] + x[2] * x[2];
}

const RegisterProblem problem({.name = "bowl", .start = {1}, .dimension = 3, .value = bowl});

/// One weight, fitted to the numbers of a text file under half the squared error.
class Mean final : public Objective {
 public:
  explicit Mean(const ModelRequest& request) {
    std::ifstream file(request.data);
    numbers_.assign(std::istream_iterator<float>(file), {});
    info_ = {.parameters = 1,
             .examples = std::ssize(numbers_),
             .metrics = {{.name = "test_loss", .description = "On all numbers"}}};
  }

  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override { return at::zeros({1}); }

  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    const auto size = static_cast<double>(batch.examples.size());
    Score score;
    gradient.zero_();
    for (const std::int64_t row : batch.examples) {
      const double error = weights.item<double>() - numbers_.at(row);
      gradient.add_(error / size);
      score.loss += error * error / 2 / size;
    }
    return score;
  }

  std::vector<double> evaluate(const Tensor& weights) const override {
    Batch all;
    for (std::int64_t row = 0; row < info_.examples; ++row) all.examples.push_back(row);
    Tensor unused = weights.clone();
    return {gradient(weights, all, unused).loss};
  }

 private:
  std::vector<float> numbers_;
  ObjectiveInfo info_;
};

const RegisterModel model({.name = "mean", .make = [](const ModelRequest& request) {
                             return std::make_unique<Mean>(request);
                           }});

}  // namespace
}  // namespace parasol
