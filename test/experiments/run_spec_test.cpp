// Runs that are built from objects, as a program that hosts Parasol builds them.

#include <unistd.h>

#include <csignal>
#include <future>
#include <latch>

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/zeros.h>
#include <c10/core/CPUAllocator.h>

#include "experiments/runs/object_runs.hpp"
#include "optimizers/input_error.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

/// (w - 1)² / 2, of one float32 weight that starts at 0.
struct Bowl : Objective {
  ObjectiveInfo about{.parameters = 1, .metrics = {{.name = "loss", .description = "Its value"}}};

  const ObjectiveInfo& info() const override { return about; }
  Tensor initial_weights() const override { return at::zeros({1}); }
  std::vector<double> evaluate(const Tensor& weights) const override {
    return {weights.sub(1).square().item<double>() / 2};
  }
  Score gradient(const Tensor& weights, const Batch& /*batch*/, Tensor& gradient) const override {
    gradient.copy_(weights.sub(1));
    return {.loss = evaluate(weights).front()};
  }
};

std::shared_ptr<Bowl> bowl_with(std::vector<Metric> metrics) {
  auto bowl = std::make_shared<Bowl>();
  bowl->about.metrics = std::move(metrics);
  return bowl;
}

struct Halved : Rule {
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.add(commit.tensor, 0.5);
    return Verdict::applied;
  }
};

RunSpec bowl_spec() {
  return {.objective = {"bowl", std::make_shared<Bowl>(), "bowl 1"},
          .rule = {rule_info_of<Halved>({.name = "halved"}), "halved 1"},
          .optimizer = built_in_optimizer("sgd", /*lr=*/0.5),
          .workers = 1,
          .budget = {.length = 3}};
}

/// All that a program could find changed after it has called Parasol.
std::vector<std::string> host_state() {
  const volatile float least = std::numeric_limits<float>::min();
  const Tensor matrix = at::arange(64 * 300, at::kFloat).sin().view({64, 300});
  const at::Context& flags = at::globalContext();
  std::vector state{
      fmt::format("threads {}", at::get_num_threads()),
      fmt::format("threads of a new thread {}",
                  std::async(std::launch::async, at::get_num_threads).get()),
      fmt::format("keeps denormals {}", least / 2 > 0),
      fmt::format("allocator {}", fmt::ptr(c10::GetCPUAllocator())),
      "product " + hash_tensors({matrix.mm(matrix.t())}),
      "generator " + hash_tensors({at::detail::getDefaultCPUGenerator().get_state()}),
      fmt::format("flags {} {}", flags.deterministicAlgorithms(), flags.userEnabledCuDNN())};
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ, SIGCHLD}) {
    struct sigaction action{};
    sigaction(signal, nullptr, &action);
    state.push_back(
        fmt::format("signal {} {}", signal, reinterpret_cast<void*>(action.sa_handler)));
  }
  for (char** variable = environ; *variable != nullptr; ++variable) state.emplace_back(*variable);
  return state;
}

/// On a thread that is as a host's would be, unlike that of the other tests.
template <class Work>
void as_host(Work work) {
  std::async(std::launch::async, [&] {
    at::Context::setFlushDenormal(false);
    at::set_num_threads(3);
    at::globalContext().setDeterministicAlgorithms(true, /*warn_only=*/true);
    const auto before = host_state();
    work();
    CHECK(host_state() == before);
    at::globalContext().setDeterministicAlgorithms(false, /*warn_only=*/false);
  }).get();
}

}  // namespace

TEST_CASE("Two runs from objects share a process at once, and leave it as it was") {
  const Scratch scratch;
  as_host([&] {
    std::latch both_training(2);
    const auto run = [&](const char* name, bool real_clock) {
      RunSpec spec = bowl_spec();
      spec.real_clock = real_clock;
      spec.objective.object =
          std::make_shared<SpiedObjective>(spec.objective.object, [&](const Batch& batch) {
            if (batch.step == 1) both_training.arrive_and_wait();
          });
      return run_training(spec, {.path = scratch / name}).stop.status;
    };
    auto other = std::async(std::launch::async, run, "real.h5", true);
    CHECK(run("sim.h5", false) == Status::finished);
    CHECK(other.get() == Status::finished);
  });
  // Each step covers a quarter of the way to 1.
  for (const char* name : {"sim.h5", "real.h5"})
    CHECK(RunReader(scratch / name).column("weights/final") == std::vector{1 - 0.75 * 0.75 * 0.75});
}

TEST_CASE("A network with dropout leaves its host's operators, generator and allocator alone") {
  const Scratch scratch;
  as_host([&] {
    const RawConfig given{{"data.name", scratch.dataset(60)},
                          {"model.name", "cnn"},
                          {"model.dropout", "0.2"},
                          {"batch-size", "8"}};
    CHECK(train(given, scratch / "run.h5").stop.status == Status::finished);
  });
}

TEST_CASE("Objects with their defaults give the run that the same flags give") {
  const Scratch scratch;
  const std::string rule = GENERATE(from_range(rule_names()));
  CAPTURE(rule);
  PreparedRun flags = prepare_run({{"data.name", scratch.dataset(90)},
                                   {"data.partition", "dirichlet"},
                                   {"rule.name", rule},
                                   {"optimizer.name", "sgd"},
                                   {"lr", "0.05"},
                                   {"schedule.name", "cosine"},
                                   {"batch-size", "8"},
                                   {"cluster.speeds", "3,1,1,2"},
                                   {"epochs", "6"},
                                   {"seed", "5"}},
                                  {.path = scratch / "flags.h5"});
  RunSpec spec{.objective = {"mlp", flags.experiment.training.objective, "mlp 1"},
               .rule = registered_rule(rule),
               .optimizer = built_in_optimizer("sgd", 0.05),
               .cluster = {.jitter = 0.1, .speeds = {3, 1, 1, 2}},
               .budget = {.length = 6},
               .seed = 5,
               .data = {.batch_size = 8, .partition = DataSpec::Split::dirichlet}};
  spec.optimizer.schedule.shape = Schedule::Shape::cosine;
  flags.execute();
  run_training(spec, {.path = scratch / "objects.h5"});
  CHECK(differences(scratch / "flags.h5", scratch / "objects.h5").empty());
}

TEST_CASE("A run from objects resumes and replays with the same objects only") {
  const Scratch scratch;
  RunSpec spec = bowl_spec();
  spec.workers = 3;
  spec.budget.length = 3000;
  spec.optimizer.schedule.lr = 1e-4;
  run_training(spec, {.path = scratch / "whole.h5"});

  // The steps wait until the signal has been acted on.
  std::atomic<int> looks = 0;
  RunSpec held = spec;
  held.objective.object =
      std::make_shared<SpiedObjective>(spec.objective.object, [&](const Batch&) {
        while (looks == 0) std::this_thread::yield();
      });
  const Observer stop{.pending_signal = [] { return SIGINT; },
                      .on_progress = [&](const Report&) { ++looks; }};
  REQUIRE(run_training(held, {.path = scratch / "run.h5"}, {.observer = stop}).stop.status ==
          Status::interrupted);

  RunSpec other = spec;
  other.rule.fingerprint = "halved 2";
  CHECK_THAT(error_of<InputError>([&] { resume_training(other, scratch / "run.h5"); }),
             contains("halved 2"));
  CHECK_THAT(error_of<InputError>([&] { prepare_resume(scratch / "run.h5", {}); }),
             contains("made from objects"));
  CHECK(resume_training(spec, scratch / "run.h5").stop.status == Status::finished);
  CHECK(differences(scratch / "whole.h5", scratch / "run.h5").empty());
  CHECK(replay_training(spec, scratch / "run.h5", {.path = scratch / "again.h5"}).stop.reason ==
        "replayed the whole run");
}

TEST_CASE("A spec that cannot be carried out as it stands is refused, and nothing is written") {
  const Scratch scratch;
  const auto refusal = [&](auto change) {
    RunSpec spec = bowl_spec();
    change(spec);
    return error_of<InputError>([&] { run_training(spec, {.path = scratch / "run.h5"}); });
  };
  CHECK_THAT(refusal([](RunSpec& s) { s.objective.fingerprint = ""; }), contains("fingerprint"));
  CHECK_THAT(refusal([](RunSpec& s) { s.budget = {}; }), contains("no budget"));
  CHECK_THAT(refusal([](RunSpec& s) { s.workers = 0; }), contains("workers"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.speeds = {1, 2}; }), contains("2 numbers for 1"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.pauses = {{1, 0, 1}}; }), contains("its workers"));
  CHECK_THAT(refusal([](RunSpec& s) { s.rule.settings.set("gamma", 1); }),
             contains("no setting gamma"));
  CHECK_THAT(refusal([](RunSpec& s) {
               s.real_clock = true;
               s.cluster.latency_seconds = 1;
             }),
             contains("under the real clock"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.pauses = {{0, 1, never}}; }), contains("for ever"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.absences = {{0, 0, never}}; }),
             contains("for ever"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.seed = 3; }), contains("no effect"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.shape = 3; }), contains("no effect"));
  CHECK_THAT(refusal([](RunSpec& s) { s.cluster.straggler_slowdown = 3; }), contains("no effect"));
  CHECK_THAT(refusal([](RunSpec& s) { s.optimizer.schedule.every = 3; }), contains("no effect"));
  CHECK_THAT(refusal([](RunSpec& s) { s.optimizer.schedule.horizon = 3; }), contains("no effect"));
  for (const char* name : {"", "time", "loss", "a/b"}) {
    CHECK_THAT(
        refusal([&](RunSpec& s) { s.objective.object = bowl_with({{"loss", ""}, {name, ""}}); }),
        contains("a name of its own"));
  }
  CHECK_THAT(refusal([](RunSpec& s) {
               s.objective.object = bowl_with({{"gain", "", Metric::Better::higher}});
             }),
             contains("two directions"));
  CHECK(!std::filesystem::exists(scratch / "run.h5"));
}

TEST_CASE("An evaluation with too few values fails the run, and leaves no row") {
  const Scratch scratch;
  RunSpec spec = bowl_spec();
  spec.objective.object = bowl_with({{"loss", ""}, {"accuracy", ""}});
  CHECK_THAT(run_training(spec, {.path = scratch / "run.h5"}).stop.reason,
             contains("1 values, and info() declares 2"));
  CHECK(RunReader(scratch / "run.h5").rows("evals/loss") == 0);
}

TEST_CASE("A spec's pauses and absences stand in its config as flags would give them") {
  const Scratch scratch;
  RunSpec spec = bowl_spec();
  spec.workers = 4;
  spec.cluster.pauses = {{0, 0.01, 0.02}};
  spec.cluster.absences = {{1, 0, 0.5}, {2, 0.015, 0.25}, {3, 0.015, never}};
  run_training(spec, {.path = scratch / "run.h5"});
  const std::string config = RunReader(scratch / "run.h5").text("config");
  for (const char* line :
       {R"(pause = "0@0.01..0.02")", R"(join = "1@0.5")", R"(crash = "2@0.015..0.25,3@0.015")"}) {
    CHECK_THAT(config, contains(line));
  }
}

TEST_CASE("A worker keeps its replica between windows only if the rule may read it") {
  struct Merges : Halved {
   private:
    void on_pull(WorkerHost& /*worker*/) const override {}
  };
  struct InheritsMerging : Merges {};
  struct ChoosesWindows : Halved {
    std::int64_t window(WorkerHost& worker) const override { return worker.replica().numel(); }
  };
  const auto is_replaced = []<class R>() {
    return rule_info_of<R>({.name = "own"}).make({})->pull_replaces_replica;
  };
  CHECK(is_replaced.operator()<Halved>());
  CHECK_FALSE(is_replaced.operator()<Merges>());
  CHECK_FALSE(is_replaced.operator()<InheritsMerging>());
  CHECK_FALSE(is_replaced.operator()<ChoosesWindows>());
}

TEST_CASE("What a step or the server throws comes back with its type") {
  struct Own : std::exception {};
  struct Throws : Rule {
    bool on_server = false;
    explicit Throws(bool server) : on_server(server) {}
    void step(WorkerHost& worker) const override {
      if (!on_server) throw Own();
      Rule::step(worker);
    }
    Verdict on_commit(ServerHost& /*server*/, const Commit& /*commit*/) const override {
      throw Own();
    }
  };
  const Scratch scratch;
  RunSpec spec = bowl_spec();
  spec.real_clock = GENERATE(false, true);
  spec.rule.info.make = [on_server = GENERATE(false, true)](const Settings&) {
    return std::make_unique<Throws>(on_server);
  };
  const Outcome outcome = run_training(spec, {.path = scratch / "run.h5"});
  REQUIRE(outcome.stop.exception);
  CHECK_THROWS_AS(std::rethrow_exception(outcome.stop.exception), Own);
}

}  // namespace parasol::testing
