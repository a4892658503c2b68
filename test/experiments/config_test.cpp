#include "experiments/config/resolve.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/runs/measured_cluster.hpp"
#include "optimizers/input_error.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("Resolved settings survive being stored and resolved again") {
  std::vector<RawConfig> cases{
      {},
      {{"problem", "Tridiagonal:1e3"}, {"noise", "1e-300"}, {"max-time", "1e9"}},
      {{"rule.name", "easgd"}, {"rule.rho", "5"}, {"clock", "real"}, {"cluster.jitter", "0"}},
      {{"data.name", "a \"b\" \\ c\n\xC3\xA9 'd'"}, {"model.name", "mlp:"}},
      {{"schedule.name", "step"}, {"schedule.every", "10"}, {"cluster.speeds", "1,2,3,4"}}};
  for (const char* name : {"rule.name", "optimizer.name", "cluster.name", "cluster.distribution"}) {
    for (const auto& choice : declaration(name).choices) {
      // That one needs Python, and test/tasks/ resumes its runs.
      if (choice != "task") cases.push_back({{name, choice}});
    }
  }
  for (const RawConfig& given : cases) {
    const Settings settings = resolve(given);
    const std::string stored = to_toml(settings);
    CAPTURE(stored);
    CHECK((resolve(parse_toml(stored, "stored")).values() == settings.values()));
  }
}

TEST_CASE("A preset gives defaults, and a flag wins over it") {
  const Settings settings = resolve({{"cluster.name", "slow-link"}, {"cluster.latency", "1"}});
  CHECK(settings.real("cluster.latency") == 1);
  CHECK(settings.real("cluster.bandwidth") == 12.5e6);
  CHECK(!resolve({{"cluster.name", "heterogeneous"}, {"cluster.speeds", "1,2,3,4"}})
             .has("cluster.speed-exponent"));
}

TEST_CASE("Step times read the same however a spreadsheet saved them") {
  for (const char* text :
       {"worker,seconds\n0,0.5\n1,0.25\n0,1.5\n",
        "Timings, run 3\n\nSeconds;Worker\n0,5;0\n0,25;1\n;\n1,5;0",
        "\"worker\",\"note\",\"seconds\",\n0,\"a \"\"b\"\",\nc\",\"0,5\",\n1.0,,2.5e-1,\n0,,1.5,\n",
        "worker\tseconds\n 0 \t .5\n1\t0.25\n0\t1.5\n"}) {
    CAPTURE(text);
    const auto traces = parse_step_times(text, "times").traces;
    REQUIRE(traces.size() == 2);
    REQUIRE(traces[0].size() == 2);
    CHECK(traces[0][0].busy == 0.5);
    CHECK(traces[0][1].busy == 1.5);
    CHECK(traces[1].at(0).busy == 0.25);
  }
}

TEST_CASE("Step times that could be misread are refused with their line") {
  const auto refusal = [](const char* text) {
    return error_of<InputError>([&] { parse_step_times(text, "times"); });
  };
  CHECK_THAT(refusal("worker,seconds\n0,1\n0,0,5\n"), contains("line 3: more cells"));
  CHECK_THAT(refusal("worker;seconds\n0;1,250\n"), contains("ambiguous"));
  CHECK_THAT(refusal("worker,seconds\n0,1\nTotal,1\n"), contains("'Total' is no worker"));
  CHECK_THAT(refusal("worker,seconds\n0,-1\n"), contains("'-1' is no step time"));
  CHECK_THAT(refusal("worker,seconds\n1,1\n"), contains("no row for worker 0"));
  CHECK_THAT(refusal("wroker,seconds\n1,1\n"), contains("none called worker"));
  CHECK_THAT(refusal("0,1\n"), contains("give a header"));
}

}  // namespace parasol::testing
