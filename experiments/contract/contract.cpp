#include "experiments/contract/contract.hpp"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "data/runfile/run_reader.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/config/rule_settings.hpp"
#include "experiments/contract/watch.hpp"
#include "experiments/runs/runs.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// The first has its way.
RawConfig merged(RawConfig first, RawConfig second) {
  first.merge(second);
  return first;
}

/// Four workers of unequal speed, on noisy gradients.
RawConfig usual_run(const RawConfig& rule, RawConfig changes = {}) {
  const bool takes_window =
      rule_of(resolve(merged(rule, {{"optimizer.name", "sgd"}}))).takes_window;
  return merged(merged(std::move(changes), rule), {{"problem", "least-squares:21"},
                                                   {"noise", "0.1"},
                                                   {"optimizer.name", "sgd"},
                                                   {"lr", "0.002"},
                                                   {"window", takes_window ? "3" : "1"},
                                                   {"cluster.speed-exponent", "0.7"},
                                                   {"max-commits", "120"}});
}

Outcome finished(Outcome outcome) {
  if (outcome.stop.status == Status::finished) return outcome;
  const std::string& reason = outcome.stop.reason;
  const char* advice = "";
  if (outcome.stop.status == Status::diverged) {
    advice = ": check the update's sign and any division by zero, or give a lower --lr";
  } else if (reason.find("deadlock") != std::string::npos) {
    advice = ": somebody must always be able to go on, also after others have retired";
  }
  throw std::runtime_error(
      fmt::format("the run {} ({}){}", name_of(outcome.stop.status), reason, advice));
}

PreparedRun prepared(const RawConfig& given, const fs::path& file) {
  return prepare_run(given, {.path = file, .force = true});
}

std::vector<double> final_weights(const RawConfig& given, const fs::path& file) {
  finished(prepared(given, file).execute());
  return RunReader(file).column("weights/final");
}

/// An analytic problem with float32 weights, as a model has.
class SinglePrecision final : public Objective {
 public:
  explicit SinglePrecision(std::shared_ptr<const Objective> inner) : inner_(std::move(inner)) {}

  const ObjectiveInfo& info() const override { return inner_->info(); }
  Tensor initial_weights() const override { return inner_->initial_weights().to(at::kFloat); }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return inner_->evaluate(weights.to(at::kDouble));
  }
  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    if (weights.scalar_type() != at::kFloat) throw std::invalid_argument("weights changed type");
    Tensor exact = gradient.to(at::kDouble);
    const Score score = inner_->gradient(weights.to(at::kDouble), batch, exact);
    gradient.copy_(exact);
    return score;
  }

 private:
  std::shared_ptr<const Objective> inner_;
};

std::string finishes(const RawConfig& rule, const fs::path& folder) {
  // Workers retire one by one, after a short last window.
  const RawConfig given = usual_run(rule, {{"steps", "20"}, {"max-commits", "1e6"}});
  final_weights(given, folder / "run.h5");
  PreparedRun single = prepared(given, folder / "run.h5");
  auto& objective = single.experiment.training.objective;
  objective = std::make_shared<SinglePrecision>(objective);
  const StopReason stop = single.execute().stop;
  if (stop.status == Status::finished) return "";
  return fmt::format(
      "with a model's float32 weights, {}: make new tensors like the weights, with at::zeros_like",
      stop.reason);
}

std::string converges(const RawConfig& rule, const fs::path& folder) {
  constexpr double start = 19;
  std::vector<std::string> rates{"0.002", "0.02", "0.0002"};
  if (rule.contains("lr")) rates = {rule.at("lr")};
  double least = never;
  for (const std::string& rate : rates) {
    const RawConfig changes{{"problem", "quadratic"}, {"noise", "0"},       {"lr", rate},
                            {"max-commits", "2e4"},   {"log-every", "100"}, {"eval-every", "0"}};
    const Outcome outcome = prepared(usual_run(rule, changes), folder / "run.h5").execute();
    if (outcome.stop.status == Status::diverged) continue;
    least = std::min(least, finished(outcome).evaluation.at(0));
    if (least < start / 1000) return "";
  }
  return fmt::format(
      "on a quadratic that starts at {}, it {}: check the update's sign and size. A commit of x - "
      "b "
      "is added to the centre, and a gradient subtracted. --lr tries another rate",
      start, std::isinf(least) ? "diverges" : fmt::format("ends at {:.3g} at best", least));
}

std::string leaves_tensors_alone(const RawConfig& rule, const fs::path& folder) {
  PreparedRun run = prepared(usual_run(rule), folder / "run.h5");
  const TensorWatch watch(run.experiment.training);
  finished(run.execute());
  const std::string changed = watch.first_changed();
  if (changed.empty()) return "";
  return fmt::format(
      "it changes {}, which others share: use mul() rather than mul_(), and so on, or a clone()",
      changed);
}

std::string repeats(const RawConfig& rule, const fs::path& folder) {
  // Large enough to go to the compute pool.
  const auto on_threads = [&](const char* threads) {
    const RawConfig changes{{"problem", "tridiagonal:50000"},
                            {"noise", "0"},
                            {"start", "1"},
                            {"max-commits", "40"},
                            {"threads", threads}};
    return final_weights(usual_run(rule, changes), folder / "run.h5");
  };
  if (on_threads("1") == on_threads("4")) return "";
  return "two runs with one seed differ: take random numbers from the host's random(), read no "
         "clock, and move global, static and mutable variables into store()";
}

std::string resumes(const RawConfig& rule, const fs::path& folder) {
  const fs::path file = folder / "resumed.h5";
  final_weights(usual_run(rule, {{"max-commits", "53"}, {"keep-checkpoint", "true"}}), file);
  finished(std::get<PreparedRun>(prepare_resume(file, {{"max-commits", "120"}})).execute());
  if (RunReader(file).column("weights/final") ==
      final_weights(usual_run(rule), folder / "run.h5")) {
    return "";
  }
  return "a resumed run differs from a whole one: keep all that changes in the host's store(), "
         "under one name each, since a checkpoint holds nothing else";
}

std::string replays(const RawConfig& rule, const fs::path& folder) {
  const RawConfig real{{"clock", "real"}, {"threads", "3"}, {"cluster.speed-exponent", "0"}};
  final_weights(usual_run(rule, real), folder / "run.h5");
  const RunOutput again{.path = folder / "again.h5", .force = true};
  const StopReason stop = prepare_replay(folder / "run.h5", {}, again).execute().stop;
  if (stop.status == Status::finished) return "";
  return fmt::format(
      "a real-clock run does not replay ({}): use only what the hooks are given, and let the two "
      "halves share nothing but commits and pulls",
      stop.reason);
}

std::string shards(const RawConfig& rule, const fs::path& folder) {
  const RawConfig given = usual_run(rule, {{"servers", "2"}});
  const Settings settings = resolve(given);
  const RuleInfo info = rule_of(settings);
  const OptimizerInfo& optimizer = local_optimizer(settings.text("optimizer.name"));
  const bool steps_on_whole_vector =
      info.optimizer_use == OptimizerUse::on_server &&
      !optimizer.make(Settings::defaults(optimizer.settings))->elementwise();
  // Parasol refuses to shard these, so nobody gets a wrong number.
  if (info.make_peer || !info.needs_whole_vector.empty() || steps_on_whole_vector) return "";
  // Each slice is compressed on its own.
  if (settings.text_or("compression.name", "none") != "none") return "";
  PreparedRun sharded = prepared(given, folder / "sharded.h5");
  const auto whole = final_weights(usual_run(rule), folder / "run.h5");
  const auto close = [](double a, double b) { return std::abs(a - b) < 1e-12; };
  if (sharded.execute().stop.status == Status::finished &&
      std::ranges::equal(whole, RunReader(folder / "sharded.h5").column("weights/final"), close)) {
    return "";
  }
  return "with two servers, each of which sees a slice, the result differs: if the server's half "
         "needs norms or sums, say so in the rule's needs_whole_vector";
}

}  // namespace

const std::vector<Clause>& contract() {
  static const std::vector<Clause> clauses{{"finishes", finishes},
                                           {"converges", converges},
                                           {"leaves tensors alone", leaves_tensors_alone},
                                           {"repeats", repeats},
                                           {"resumes", resumes},
                                           {"replays", replays},
                                           {"shards", shards}};
  return clauses;
}

void check_contract_settings(const RawConfig& rule) {
  for (const auto& [name, text] : rule) {
    const std::string table = name.substr(0, name.find('.'));
    if (table != "rule" && table != "optimizer" && table != "server-optimizer" && table != "lr" &&
        table != "window" && table != "workers" && table != "plugin" && table != "compression") {
      throw InputError("check-rule makes its own runs, so it does not take {}: remove it", name);
    }
  }
  Inputs inputs;
  build_experiment(resolve(usual_run(rule)), inputs);
}

}  // namespace parasol
