// What every registered rule must do. No rule is named here. test_kill.py adds kill -9.

#include <numeric>
#include <thread>

#include "experiments/contract/watch.hpp"
#include "optimizers/runtime/block_cache.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

const std::vector<std::string> none;
/// What a replay reproduces of a run under either clock.
const std::vector<std::string> replayed{"weights", "commits", "evals", "order"};

std::string any_rule() { return GENERATE(from_range(rule_names())); }

bool is_peer(const std::string& rule) { return registered_rules().at(rule).make_peer != nullptr; }

RawConfig with_rule(const std::string& rule, int window = 3) {
  const bool takes_window = registered_rules().at(rule).takes_window;
  return {{"rule.name", rule}, {"window", std::to_string(takes_window ? window : 1)}};
}

/// Uneven parts, short last batches and windows, and jobs that go through the compute pool.
RawConfig small_model(const Scratch& scratch) {
  return {{"data.name", scratch.dataset(103)},
          {"model.name", "mlp:12"},
          {"batch-size", "8"},
          {"epochs", "4"},
          {"retire", "true"},
          {"eval-every", "50"},
          {"schedule.name", "cosine"}};
}

RawConfig any_cluster(bool of_peers) {
  const auto pick = [](const std::vector<std::string>& options) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::elementOf(options));
  };
  const auto moment = [](int first) { return any_between(first, first + 60) / 1000.0; };
  RawConfig cluster{
      {"seed", std::to_string(any_between(0, 1000))},
      {"cluster.distribution", pick(declaration("cluster.distribution").choices)},
      {"cluster.speed-exponent", pick({"0", "0.5", "1.5"})},
      {"cluster.straggler-chance", pick({"0.01", "0.3"})},
      {"cluster.straggler-seconds", "0.03"},
      {"cluster.latency", pick({"0", "0.001", "0.02"})},
      {"cluster.bandwidth", pick({"1e5", "1e12"})},
      {"cluster.server-time", pick({"0", "0.004"})},
      {"cluster.cores", pick({"1", "2", "4"})},
      {"cluster.join", fmt::format("{}@{}", any_between(0, 3), moment(0))},
      {"cluster.pause", fmt::format("{}@{}..{}", any_between(0, 3), moment(0), moment(70))},
      {"cluster.crash", fmt::format("{}@{}..{},{}@{}", any_between(0, 3), moment(61), moment(122),
                                    any_between(0, 3), moment(183))}};
  if (of_peers) {
    for (const char* name : {"cluster.server-time", "cluster.join", "cluster.crash"})
      cluster.erase(name);
  }
  if (!of_peers && cluster["cluster.server-time"] != "0")
    cluster["cluster.server-queue"] = pick({"in-turn", "shared"});
  cluster["retire"] = pick({"true", "false"});
  return any_between(0, 1) == 0 ? cluster : cluster + RawConfig{{"max-time", "0.3"}};
}

double total(const std::vector<double>& column) {
  return std::accumulate(column.begin(), column.end(), 0.0);
}

}  // namespace

TEST_CASE("Every rule describes itself, and accepts window 1 with SGD") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const RuleInfo& info = registered_rules().at(rule);
  for (const auto& text : {info.summary, info.worker, info.server, info.source})
    CHECK(!text.empty());
  const Scratch scratch;
  const RawConfig given{{"problem", "beale"}, {"steps", "5"}, {"optimizer.name", "sgd"}};
  CHECK(train(given + with_rule(rule, 1), scratch / "run.h5").progress.commits == 20);
}

TEST_CASE("Every rule converges on a quadratic under both clocks") {
  const std::string rule = any_rule();
  const std::string clock = GENERATE("sim", "real");
  CAPTURE(rule, clock);
  const Scratch scratch;
  // The rate is low enough for any staleness that a busy machine may cause.
  const RuleInfo& info = registered_rules().at(rule);
  const char* steps = info.takes_window && !info.make_peer ? "9000" : "3000";
  RawConfig given{{"problem", "quadratic"}, {"steps", steps}, {"optimizer.name", "sgd"},
                  {"lr", "0.002"},          {"clock", clock}, {"log-every", "100"}};
  // A rule's own noise would set a floor.
  if (std::ranges::count(info.settings, "noise", &Setting::name) > 0) given["rule.noise"] = "0";
  const Outcome outcome = train(given + with_rule(rule), scratch / "run.h5");
  CHECK(outcome.stop.status == Status::finished);
  // It starts at 19.
  CHECK(outcome.evaluation.at(0) < 1e-3);
}

TEST_CASE("On one sample budget every rule makes the same backward passes, and the log agrees") {
  const std::string rule = any_rule();
  const std::string clock = GENERATE("sim", "real");
  CAPTURE(rule, clock);
  const Scratch scratch;
  std::atomic<int> passes = 0;
  train(small_model(scratch) + with_rule(rule) + RawConfig{{"clock", clock}}, scratch / "run.h5",
        [&](Training& training) { spy_on_gradients(training, [&](const Batch&) { ++passes; }); });
  // Four epochs of four parts of 25 or 26 examples, each in four batches.
  const RunReader run(scratch / "run.h5");
  CHECK(passes == 64 * registered_rules().at(rule).gradients_per_step);
  CHECK(run.rows("steps/loss") == 64);
  CHECK(total(run.column("commits/steps")) == 64);
  CHECK(run.number("samples") == 4 * 103);

  const RawConfig shared_budget{{"data.name", scratch.dataset(96)},
                                {"batch-size", "8"},
                                {"max-samples", "480"},
                                {"clock", clock}};
  train(shared_budget + with_rule(rule), scratch / "shared.h5");
  const RunReader shared(scratch / "shared.h5");
  CHECK(shared.rows("steps/loss") == 60);
  CHECK(total(shared.column("commits/steps")) == 60);
  CHECK(shared.number("samples") == 480);
}

TEST_CASE("With every event tied in time, every rule ends in round-robin order") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const Scratch scratch;
  const RawConfig given{
      {"problem", "beale"}, {"workers", "5"}, {"steps", "12"}, {"cluster.jitter", "0"}};
  train(given + with_rule(rule), scratch / "run.h5");
  auto workers = RunReader(scratch / "run.h5").column("commits/worker");
  REQUIRE(workers.size() >= 20);
  for (auto round = workers.begin(); round + 5 <= workers.end(); round += 5) {
    // Within a round, peers finish as their letters let them.
    if (is_peer(rule)) std::sort(round, round + 5);
    CHECK(std::vector(round, round + 5) == std::vector<double>{0, 1, 2, 3, 4});
  }
}

TEST_CASE("Every rule leaves the tensors that it receives and sends unchanged") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const Scratch scratch;
  std::optional<TensorWatch> watch;
  train(small_model(scratch) + with_rule(rule), scratch / "run.h5",
        [&](Training& training) { watch.emplace(training); });
  REQUIRE(watch->kept() > 100);
  CHECK(watch->first_changed().empty());
}

TEST_CASE("No rule takes model-sized memory from the system in the steady state") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const Scratch scratch;
  install_block_cache();
  release_cached_blocks();
  const std::int64_t before = fresh_block_count();
  train(RawConfig{{"problem", "tridiagonal:60000"}, {"steps", "120"}} + with_rule(rule),
        scratch / "run.h5");
  const std::int64_t blocks = fresh_block_count() - before;
  // Per worker a replica, two moments, a pull, a commit, a gradient and the rule's state; on the
  // server a few more, and a buffer. One for each commit would be 160 or more.
  CHECK(blocks >= 4);
  CHECK(blocks <= 4 * 10 + 24);
}

TEST_CASE("Every rule finishes parts of 10, 10 and 3 batches with every commit accounted for") {
  const std::string rule = any_rule();
  const std::string clock = GENERATE("sim", "real");
  CAPTURE(rule, clock);
  const Scratch scratch;
  CHECK(train(uneven_parts(scratch) + with_rule(rule) + RawConfig{{"clock", clock}},
              scratch / "run.h5")
            .stop.status == Status::finished);
  const RunReader run(scratch / "run.h5");
  CHECK(run.column("workers/steps") == std::vector<double>{10, 10, 3});
  CHECK(total(run.column("commits/steps")) == 23);
  CHECK(total(run.column("workers/commits")) == run.rows("commits/worker"));
  CHECK(run.column("evals/samples").back() == 92);
}

TEST_CASE("A simulated run has the same bits on any threads, under load and beside other runs") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const Scratch scratch;
  const RawConfig given = small_model(scratch) + with_rule(rule);
  train(given + RawConfig{{"threads", "1"}}, scratch / "1.h5");
  {
    std::vector<std::jthread> others;
    others.reserve(4);
    for (int i = 0; i < 3; ++i) {
      others.emplace_back([](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
        }
      });
    }
    others.emplace_back([&] { train(given + RawConfig{{"threads", "2"}}, scratch / "2.h5"); });
    train(given + RawConfig{{"threads", "5"}}, scratch / "5.h5");
  }
  CHECK(differences(scratch / "1.h5", scratch / "2.h5") == none);
  CHECK(differences(scratch / "1.h5", scratch / "5.h5") == none);

  train(given + RawConfig{{"seed", "1"}}, scratch / "other.h5");
  CHECK(differences(scratch / "1.h5", scratch / "other.h5", {"weights"}).size() >= 2);
}

TEST_CASE("Evaluating ten times as often changes neither simulated weights nor time") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const Scratch scratch;
  const RawConfig given = small_model(scratch) + with_rule(rule);
  train(given + RawConfig{{"eval-every", "200"}}, scratch / "rare.h5");
  train(given + RawConfig{{"eval-every", "20"}}, scratch / "often.h5");
  CHECK(differences(scratch / "rare.h5", scratch / "often.h5",
                    {"weights", "commits", "steps", "order"}) == none);
  // A rule that seldom updates its centre has had every version evaluated already.
  const auto rare = RunReader(scratch / "rare.h5").column("evals/version");
  CHECK((RunReader(scratch / "often.h5").column("evals/version").size() > rare.size() ||
         (rare.size() == 2 && rare.back() == 1)));
}

TEST_CASE("A real-clock run replays to the same bits, also after being resumed") {
  const std::string rule = any_rule();
  const int gradients_between_stops = GENERATE(1000, 13);
  CAPTURE(rule, gradients_between_stops);
  const Scratch scratch;
  const RawConfig real{{"clock", "real"}, {"threads", "3"}, {"cluster.speeds", "1,1,1,0.2"}};
  int interruptions = 0;
  const Outcome outcome =
      train_with_interruptions(small_model(scratch) + with_rule(rule) + real, scratch / "run.h5",
                               gradients_between_stops, interruptions);
  CHECK(outcome.progress.steps == 64);
  CHECK((interruptions > 1) == (gradients_between_stops < 64));
  CHECK(replay(scratch / "run.h5", scratch / "again.h5", {{"threads", "1"}}).stop.reason ==
        "replayed the whole run");
  CHECK(differences(scratch / "again.h5", scratch / "run.h5", replayed) == none);
}

TEST_CASE("On any cluster a simulated run repeats, resumes and replays to the same bits") {
  const std::string rule = any_rule();
  CAPTURE(rule);
  const Scratch scratch;
  int interruptions = 0;
  check_property(5, [&] {
    const RawConfig cluster = any_cluster(is_peer(rule));
    const RawConfig given = small_model(scratch) + with_rule(rule, any_between(1, 5)) + cluster;
    RC_LOG() << fmt::format("{}", given);
    RC_ASSERT(train(given + RawConfig{{"threads", "1"}}, scratch / "run.h5").stop.status ==
              Status::finished);
    train(given + RawConfig{{"threads", "5"}}, scratch / "five.h5");
    RC_ASSERT(differences(scratch / "run.h5", scratch / "five.h5") == none);
    train_with_interruptions(given + RawConfig{{"threads", "2"}}, scratch / "resumed.h5",
                             any_between(5, 20), interruptions);
    RC_ASSERT(differences(scratch / "run.h5", scratch / "resumed.h5") == none);
    RC_ASSERT(replay(scratch / "resumed.h5", scratch / "again.h5").stop.status == Status::finished);
    RC_ASSERT(differences(scratch / "run.h5", scratch / "again.h5", replayed) == none);
  });
  CHECK(interruptions >= 4);
}

TEST_CASE("A larger budget carries a finished run on, and the whole still replays") {
  const std::string rule = any_rule();
  const std::string clock = GENERATE("sim", "real");
  const std::string budget = GENERATE("max-commits", "steps");
  CAPTURE(rule, clock, budget);
  const Scratch scratch;
  const RawConfig given =
      RawConfig{{"problem", "beale"}, {"noise", "1"}, {"clock", clock}} + with_rule(rule);
  train(given + RawConfig{{budget, "10"}, {"keep-checkpoint", "true"}}, scratch / "run.h5");
  const Outcome outcome =
      std::get<PreparedRun>(prepare_resume(scratch / "run.h5", {{budget, "25"}})).execute();
  CHECK((budget == "steps" ? outcome.progress.steps / 4 : outcome.progress.commits) == 25);
  CHECK(replay(scratch / "run.h5", scratch / "again.h5").stop.status == Status::finished);
  CHECK(differences(scratch / "run.h5", scratch / "again.h5", replayed) == none);
  if (clock == "sim" && budget == "max-commits") {
    train(given + RawConfig{{budget, "25"}}, scratch / "whole.h5");
    CHECK(differences(scratch / "run.h5", scratch / "whole.h5") == none);
  }
}

}  // namespace parasol::testing
