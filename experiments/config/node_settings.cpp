#include "experiments/config/node_settings.hpp"

#include <algorithm>
#include <array>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::array contact_settings{"listen", "nodes",    "head-trains",  "advertise",   "certs",
                                      "token",  "insecure", "node-timeout", "join-timeout"};

void check_shards(const Training& training, const Settings& settings) {
  const RuleInfo& rule = training.rule_info;
  if (training.peer) throw InputError("rule {} has no server: remove servers", rule.name);
  if (!rule.needs_whole_vector.empty()) {
    throw InputError("rule {} cannot be sharded, since {}: remove servers", rule.name,
                     rule.needs_whole_vector);
  }
  const std::string& optimizer = settings.text("optimizer.name");
  if (rule.optimizer_use == OptimizerUse::on_server &&
      (settings.has("clip-norm") || !training.optimizer->elementwise())) {
    throw InputError(
        "rule {} applies {} on the server, which needs the whole vector: remove servers", rule.name,
        settings.has("clip-norm") ? "clip-norm" : optimizer);
  }
  if (const auto weights = training.objective->info().parameters; training.servers > weights) {
    throw InputError("{0} servers cannot share {1} weights: use at most {1}", training.servers,
                     weights);
  }
}

void check_processes(const Training& training, const Settings& settings) {
  const int trainers = node_count(settings) + (settings.flag("head-trains") ? 1 : 0);
  if (trainers > training.workers()) {
    throw InputError("{0} processes cannot share {1} workers: give --workers {0} or more", trainers,
                     training.workers());
  }
}

}  // namespace

SettingGroup node_group() {
  const auto processes = [](std::string name, std::string help) {
    return Setting::integer(std::move(name), std::move(help)).at_least(1).at_most(512);
  };
  return {.title = "Servers and nodes",
          .settings = {
              processes("servers", "shards that the centre is cut into").by_default(1),
              Setting::text("listen",
                            "HOST:PORT to accept nodes on; by default a free port on loopback"),
              processes("nodes", "'parasol join' processes to wait for, which share the workers"),
              processes("local-nodes", "such processes to start on this machine"),
              Setting::flag("head-trains", "this process takes a share of the workers too"),
              Setting::text("on-failure",
                            "on losing a node; under continue the others take over its data, and "
                            "also that of a worker that cluster.crash takes")
                  .one_of({"stop", "continue"})
                  .by_default("stop"),
              Setting::real("node-timeout", "seconds of silence after which a node counts as lost")
                  .at_least(0.5)
                  .at_most(1e6)
                  .by_default(15),
              Setting::real("join-timeout", "seconds to wait for the nodes, or for the head")
                  .above(0)
                  .at_most(1e6)
                  .by_default(300),
              Setting::text("advertise", "this machine's address as other nodes should use it"),
              Setting::text("certs", "a folder from 'parasol certs', for mutual TLS"),
              Setting::flag("insecure", "go beyond loopback without TLS"),
              Setting::text("token", "a name for the run, which its nodes must give too")}};
}

bool across_nodes(const Settings& settings) {
  return settings.has("nodes") || settings.has("local-nodes");
}

int node_count(const Settings& settings) {
  return static_cast<int>(settings.real_or("nodes", 0) + settings.real_or("local-nodes", 0));
}

bool is_about_contact(std::string_view name) {
  return std::ranges::count(contact_settings, name) > 0;
}

void resolve_nodes(Resolver& resolver) {
  const Settings& settings = resolver.settings();
  resolver.take_all({"servers", "nodes", "local-nodes"});
  if (across_nodes(settings) || resolver.is_given("on-failure")) resolver.take("on-failure");
  if (!across_nodes(settings)) {
    if (resolver.is_given("listen")) throw InputError("listen needs a count: add --nodes N");
    for (const char* name : contact_settings) resolver.refuse({name}, "without nodes");
    resolver.take("clock");
    return;
  }
  for (const char* name : contact_settings) resolver.take(name);
  if (settings.has("certs") && settings.flag("insecure")) {
    throw InputError("insecure has no effect beside certs: remove one of them");
  }
  resolver.take_or("clock", "real");
  if (settings.text("clock") != "real") {
    throw InputError("the simulated clock runs in one process: remove it, or the nodes");
  }
}

void fit_to_nodes(Training& training, const Settings& settings) {
  training.servers = static_cast<int>(settings.integer("servers"));
  training.takeover = settings.text_or("on-failure", "") == "continue";
  if (across_nodes(settings)) check_processes(training, settings);
  if (training.servers > 1) check_shards(training, settings);
  if (!training.peer) return;
  training.peer->check(training.workers());
  for (const char* name : {"cluster.join", "cluster.crash", "cluster.server-time"}) {
    if (!settings.has(name)) continue;
    throw InputError("rule {} has a fixed set of peers and no server: remove {}",
                     training.rule_info.name, name);
  }
  if (training.takeover) {
    throw InputError("rule {} has a fixed set of peers: remove on-failure",
                     training.rule_info.name);
  }
  if (training.compressor) {
    throw InputError(
        "rule {} sends letters, and only commits to a server can be compressed: "
        "remove compression",
        training.rule_info.name);
  }
}

}  // namespace parasol
