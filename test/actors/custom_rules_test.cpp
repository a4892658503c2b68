// The hosts under rules that a user might write. Whatever one does wrong must end the run with its
// cause, not hang it.

#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

struct ThrowsInStep : Rule {
  void step(WorkerHost& /*worker*/) const override { throw std::runtime_error("no step today"); }
};

struct ThrowsOnServer : Rule {
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    server.add(commit.tensor.slice(0, 1));
    return Verdict::applied;
  }
};

struct NeverReleases : Rule {
  bool may_read(const ServerHost& server, int /*worker*/) const override {
    return server.version() == 0;
  }
};

struct CommitsItsReplica : Rule {
  Payload commit(WorkerHost& worker) const override { return {.tensor = worker.replica()}; }
};

struct TakesTwoGradients : Rule {
  void step(WorkerHost& worker) const override {
    worker.gradient(worker.replica());
    Rule::step(worker);
  }
};

struct DropsStaleCommits : Rule {
  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    return commit.staleness > 0 ? Verdict::dropped : Rule::on_commit(server, commit);
  }
};

/// No worker reads while it is more than one commit ahead of a live one.
struct BoundsStaleness : Rule {
  bool may_read(const ServerHost& server, int worker) const override {
    for (int other = 0; other < server.workers(); ++other) {
      if (server.is_live(other) && server.commits_of(worker) > server.commits_of(other) + 1)
        return false;
    }
    return true;
  }
};

template <class R>
void use(Training& training) {
  training.rule = std::make_shared<R>();
}

}  // namespace

TEST_CASE("A faulty rule fails the run with its cause, and leaves a whole file") {
  const Scratch scratch;
  const std::string clock = GENERATE("sim", "real");
  const auto check_failure = [&](auto adjust, const std::string& cause) {
    const RawConfig given{
        {"data.name", scratch.dataset(60)}, {"batch-size", "4"}, {"clock", clock}};
    CAPTURE(clock);
    CHECK_THAT(train(given, scratch / "run.h5", adjust).stop.reason, contains(cause));
    CHECK(RunReader(scratch / "run.h5").text("status") == "failed");
  };
  check_failure(use<ThrowsInStep>, "at step 0: no step today");
  check_failure(use<ThrowsOnServer>, "server: expected a tensor with one element per weight");
  check_failure(use<NeverReleases>, "deadlock: all 4 live workers");
  check_failure(use<CommitsItsReplica>, "commit a clone()");
  check_failure(use<TakesTwoGradients>, "gradients_per_step");
}

TEST_CASE("Bounded staleness holds the fastest worker back, and finishes uneven parts") {
  const Scratch scratch;
  const std::string clock = GENERATE("sim", "real");
  train(uneven_parts(scratch) + RawConfig{{"clock", clock}}, scratch / "run.h5",
        use<BoundsStaleness>);
  std::vector<int> commits(3);
  for (const double worker : RunReader(scratch / "run.h5").column("commits/worker")) {
    ++commits.at(static_cast<std::size_t>(worker));
    CHECK(commits[0] <= commits[1] + 2);
  }
  CHECK(commits == std::vector{10, 10, 3});
}

TEST_CASE("A dropped commit is logged, and makes no version") {
  const Scratch scratch;
  train({{"problem", "quadratic"}, {"workers", "2"}, {"steps", "2"}, {"cluster.jitter", "0"}},
        scratch / "run.h5", use<DropsStaleCommits>);
  const RunReader run(scratch / "run.h5");
  CHECK(run.column("commits/applied") == std::vector<double>{1, 0, 1, 0});
  CHECK(run.column("commits/version") == std::vector<double>{0, 1, 1, 2});
}

TEST_CASE("Simulated steps take longer with the gradients that a rule declares") {
  const Scratch scratch;
  const auto outcome = train({{"problem", "quadratic"}, {"steps", "10"}, {"cluster.jitter", "0"}},
                             scratch / "run.h5", [](Training& training) {
                               use<TakesTwoGradients>(training);
                               training.rule_info.gradients_per_step = 2;
                             });
  CHECK(outcome.progress.time == 0.2);
}

}  // namespace parasol::testing
