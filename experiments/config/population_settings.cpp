#include "experiments/config/population_settings.hpp"

#include "optimizers/input_error.hpp"

namespace parasol {

SettingGroup population_group() {
  const auto spread = [](std::string name, const std::string& what) {
    return Setting::real(std::move(name), "sigma of a log-normal factor on each client's " + what)
        .at_least(0)
        .at_most(5);
  };
  return {
      .title = "Population",
      .settings = {
          Setting::integer("clients",
                           "the population that shares the data; workers train for them in turn")
              .at_least(1)
              .at_most(1e8),
          Setting::real("client.availability",
                        "each client's chance to be available in a round lies between this and 1")
              .above(0)
              .at_most(1),
          Setting::real("client.dropout", "the chance that a client's commit is lost")
              .at_least(0)
              .below(1),
          Setting::real("client.deadline", "seconds after which the server gives up on a client")
              .at_least(1e-6)
              .at_most(1e6),
          spread("client.speed-spread", "speed"),
          Setting::real("client.bandwidth", "bytes per second on the median client's own link")
              .at_least(1),
          spread("client.bandwidth-spread", "bandwidth"),
          Setting::real(
              "client.memory",
              "bytes of clients' state to keep in memory; by default a quarter of what is free")
              .as(Setting::Role::operational)
              .at_least(0)}};
}

void resolve_population(Resolver& resolver) {
  const Settings& settings = resolver.settings();
  resolver.take_all({"client.availability", "client.dropout", "client.deadline", "client.memory"});
  if (settings.text("clock") == "sim")
    resolver.take_all({"client.speed-spread", "client.bandwidth"});
  resolver.refuse({"client.speed-spread", "client.bandwidth"}, "under the real clock");
  if (settings.has("client.bandwidth")) resolver.take("client.bandwidth-spread");
  resolver.refuse({"client.bandwidth-spread"}, "without client.bandwidth");
}

Population make_population(const Settings& settings) {
  const Settings given = settings.table("client");
  if (!settings.has("clients") && !given.values().empty())
    throw InputError("client.{} has no effect without clients: remove it",
                     given.values().begin()->first);
  return {.clients = static_cast<int>(settings.real_or("clients", 0)),
          .least_availability = given.real_or("availability", 1),
          .dropout = given.real_or("dropout", 0),
          .deadline = given.real_or("deadline", never),
          .speed_spread = given.real_or("speed-spread", 0),
          .bytes_per_second = given.real_or("bandwidth", never),
          .bandwidth_spread = given.real_or("bandwidth-spread", 0),
          .memory = given.real_or("memory", -1)};
}

}  // namespace parasol
