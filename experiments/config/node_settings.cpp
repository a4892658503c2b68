#include "experiments/config/node_settings.hpp"

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::vector<std::string> contact_settings() {
  std::vector<std::string> names;
  for (const Setting& setting : node_group().settings) {
    if (setting.role == Setting::Role::contact) names.push_back(setting.name);
  }
  return names;
}

}  // namespace

SettingGroup node_group() {
  const auto processes = [](std::string name, std::string help) {
    return Setting::integer(std::move(name), std::move(help)).at_least(1).at_most(512);
  };
  return {
      .title = "Servers and nodes",
      .settings = {
          processes("servers", "shards that the centre is cut into").by_default(1),
          Setting::text("listen",
                        "HOST:PORT to accept nodes on; by default a free port on loopback")
              .as(Setting::Role::contact),
          processes("nodes", "'parasol join' processes to wait for, which share the workers")
              .at_least(0)
              .as(Setting::Role::contact),
          processes("local-nodes", "such processes to start on this machine"),
          Setting::flag("head-trains", "this process takes a share of the workers too")
              .as(Setting::Role::contact),
          Setting::text("on-failure",
                        "on losing a node; under continue the others take over its data, and "
                        "also that of a worker that cluster.crash takes")
              .one_of({"stop", "continue"})
              .by_default("stop"),
          Setting::real("node-timeout", "seconds of silence after which a node counts as lost")
              .as(Setting::Role::contact)
              .at_least(0.5)
              .at_most(1e6)
              .by_default(15),
          Setting::real("join-timeout", "seconds to wait for the nodes, or for the head")
              .as(Setting::Role::contact)
              .above(0)
              .at_most(1e6)
              .by_default(300),
          Setting::text("advertise", "this machine's address as other nodes should use it")
              .as(Setting::Role::contact),
          Setting::text("certs", "a folder from 'parasol certs', for mutual TLS")
              .as(Setting::Role::contact),
          Setting::flag("insecure", "go beyond loopback without TLS").as(Setting::Role::contact),
          Setting::text("token", "a name for the run, which its nodes must give too")
              .as(Setting::Role::contact)}};
}

bool across_nodes(const Settings& settings) {
  return settings.has("nodes") || settings.has("local-nodes");
}

int node_count(const Settings& settings) {
  return static_cast<int>(settings.real_or("nodes", 0) + settings.real_or("local-nodes", 0));
}

void resolve_nodes(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"servers", "nodes", "local-nodes"});
  if (settings.real_or("nodes", 0) == 0) settings.erase("nodes");
  if (across_nodes(settings) || resolver.is_given("on-failure")) resolver.take("on-failure");
  if (!across_nodes(settings)) {
    if (resolver.is_given("listen")) throw InputError("listen needs a count: add --nodes N");
    for (const std::string& name : contact_settings()) resolver.refuse({name}, "without nodes");
    resolver.take("clock");
    return;
  }
  for (const std::string& name : contact_settings()) resolver.take(name);
  if (settings.has("certs") && settings.flag("insecure")) {
    throw InputError("insecure has no effect beside certs: remove one of them");
  }
  resolver.take_or("clock", "real");
  if (settings.text("clock") != "real") {
    throw InputError("the simulated clock runs in one process: remove it, or the nodes");
  }
}

void check_processes(const Settings& settings) {
  if (!across_nodes(settings)) return;
  const int trainers = node_count(settings) + (settings.flag("head-trains") ? 1 : 0);
  if (trainers > settings.integer("workers")) {
    throw InputError("{0} processes cannot share {1} workers: give --workers {0} or more", trainers,
                     settings.integer("workers"));
  }
}

}  // namespace parasol
