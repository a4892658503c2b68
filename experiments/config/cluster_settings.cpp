#include "experiments/config/cluster_settings.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "experiments/config/intervals.hpp"
#include "experiments/config/region_settings.hpp"
#include "experiments/config/rule_settings.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// Each changes only defaults.
const std::map<std::string, Settings::Map>& presets() {
  static const std::map<std::string, Settings::Map> all{
      {"uniform", {}},
      {"identical", {{"cluster.jitter", 0.0}}},
      {"stragglers", {{"cluster.straggler-chance", 0.1}}},
      {"heterogeneous", {{"cluster.speed-exponent", 0.5}}},
      {"heavy-tailed", {{"cluster.distribution", "pareto"}}},
      {"ethernet", {{"cluster.latency", 1e-4}, {"cluster.bandwidth", 125e6}}},
      {"slow-link", {{"cluster.latency", 0.02}, {"cluster.bandwidth", 12.5e6}}},
      // A V100 in float32, the GPU of those measurements.
      {ten_regions, {{"cluster.flops", 14e12}}},
      // Fitted to the run times of the thesis' Table 3.2, and to the staleness in its Figure 2.1.
      {"hermans2017",
       {{"cluster.step-time", 0.295},
        {"cluster.jitter", 0.245},
        {"cluster.server-time", 0.34},
        {"cluster.server-queue", "shared"},
        {"cluster.straggler-chance", 0.425},
        {"cluster.straggler-slowdown", 1.4},
        {"cluster.straggler-seconds", 3700.0}}}};
  return all;
}

std::vector<std::string> preset_names() {
  const auto names = std::views::keys(presets());
  return {names.begin(), names.end()};
}

Setting seconds(std::string name, std::string help) {
  return Setting::real(std::move(name), std::move(help)).at_least(0).at_most(1e6);
}

/// A resolver that falls back on the preset before the declared default.
class PresetResolver {
 public:
  explicit PresetResolver(Resolver& resolver) : resolver_(resolver) {
    resolver.take("cluster.name");
    preset_ = presets().at(resolver.settings().text("cluster.name"));
  }

  void take(std::initializer_list<std::string_view> names) {
    for (const auto name : names) {
      const auto found = preset_.find(name);
      if (found == preset_.end()) {
        resolver_.take(name);
      } else {
        resolver_.take_or(name, found->second);
        preset_.erase(found);
      }
    }
  }

  void forget(const std::string& name) { preset_.erase(name); }

  void refuse(const std::string& name, std::string_view when) const {
    if (!preset_.contains(name)) return;
    throw InputError("cluster {} sets {}, which has no effect {}: choose another preset",
                     resolver_.settings().text("cluster.name"), name, when);
  }

  void refuse_rest(std::string_view when) const {
    if (!preset_.empty()) refuse(preset_.begin()->first, when);
  }

 private:
  Resolver& resolver_;
  Settings::Map preset_;
};

void resolve_slowness(Resolver& resolver, PresetResolver& preset) {
  const Settings& settings = resolver.settings();
  preset.take({"cluster.speeds", "cluster.straggler-chance", "cluster.pause"});
  if (!settings.has("cluster.speeds")) preset.take({"cluster.speed-exponent"});
  preset.forget("cluster.speed-exponent");
  resolver.refuse({"cluster.speed-exponent"}, "beside cluster.speeds");
  if (settings.real("cluster.straggler-chance") > 0) {
    preset.take({"cluster.straggler-slowdown", "cluster.straggler-seconds"});
  }
  preset.forget("cluster.straggler-slowdown");
  preset.forget("cluster.straggler-seconds");
  resolver.refuse({"cluster.straggler-slowdown", "cluster.straggler-seconds"},
                  "while cluster.straggler-chance is 0");
}

void resolve_step_times(Resolver& resolver, PresetResolver& preset) {
  const Settings& settings = resolver.settings();
  preset.take({"cluster.from"});
  if (!settings.has("cluster.from")) {
    if (resolver.is_given("cluster.step-time") || settings.has("problem"))
      preset.forget("cluster.flops");
    preset.take({"cluster.flops", "cluster.distribution"});
    if (!settings.has("cluster.flops")) preset.take({"cluster.step-time"});
  }
  resolver.refuse({"cluster.step-time", "cluster.flops", "cluster.distribution"},
                  settings.has("cluster.from") ? "beside cluster.from" : "beside cluster.flops");
  if (!settings.has("cluster.from") && !settings.has("problem"))
    preset.take({"cluster.small-parts"});
  resolver.refuse({"cluster.small-parts"}, "on a problem, or beside cluster.from");
  const std::string distribution =
      settings.has("cluster.from") ? "measured" : settings.text("cluster.distribution");
  if (distribution == "log-normal") preset.take({"cluster.sigma"});
  if (distribution == "pareto") preset.take({"cluster.tail-index"});
  resolver.refuse({"cluster.sigma", "cluster.tail-index"}, "on " + distribution + " step times");
  // Jitter on top of a distribution would make it another distribution.
  if (distribution == "constant") {
    preset.take({"cluster.jitter"});
  } else {
    resolver.take_or("cluster.jitter", 0);
  }
}

void resolve_server_queue(Resolver& resolver, PresetResolver& preset) {
  const Settings& settings = resolver.settings();
  // A measured cluster brings its server's time later.
  if (settings.real_or("cluster.server-time", 0) > 0 || settings.has("cluster.from"))
    preset.take({"cluster.server-queue"});
  resolver.refuse({"cluster.server-queue"}, "without cluster.server-time");
}

void resolve_links(Resolver& resolver, PresetResolver& preset) {
  const Settings& settings = resolver.settings();
  const auto servers_link = {"cluster.latency", "cluster.bandwidth", "cluster.upload",
                             "cluster.download", "cluster.server-time"};
  preset.take({"cluster.delays", "cluster.bandwidths"});
  if (has_routes(settings)) {
    preset.take({"cluster.regions", "cluster.server-region", "cluster.bandwidth-factor"});
    for (const char* name : servers_link) {
      resolver.refuse({name}, "beside routes between regions");
      preset.refuse(name, "beside routes between regions");
    }
    return;
  }
  resolver.refuse({"cluster.regions", "cluster.server-region", "cluster.bandwidth-factor"},
                  "without cluster.delays, cluster.bandwidths or cluster ten-regions");
  for (const char* name : servers_link) preset.take({name});
}

std::vector<double> make_speeds(const Settings& cluster, int workers) {
  std::vector<double> speeds;
  if (cluster.has("speeds")) {
    speeds = cluster.reals("speeds");
    if (std::ssize(speeds) != workers) {
      throw InputError("cluster.speeds has {} numbers for {} workers: give one for each",
                       speeds.size(), workers);
    }
  } else if (const double exponent = cluster.real("speed-exponent"); exponent > 0) {
    for (int rank = 1; rank <= workers; ++rank) speeds.push_back(std::pow(rank, -exponent));
  }
  return speeds;
}

}  // namespace

SettingGroup cluster_group() {
  SettingGroup group{
      .title = "Cluster (the real clock imposes only speeds, stragglers and pauses)",
      .settings = {
          Setting::text("cluster.name", "a preset of defaults for the settings below")
              .one_of(preset_names())
              .by_default("uniform"),
          seconds("cluster.step-time", "mean seconds for a gradient on a full batch")
              .at_least(1e-7)
              .by_default(0.01),
          Setting::real(
              "cluster.flops",
              "a worker's operations per second; the step time then follows from the model")
              .at_least(1),
          Setting::text("cluster.distribution", "of each step's time")
              .one_of({Cluster::distribution_names.begin(), Cluster::distribution_names.end()})
              .by_default("constant"),
          Setting::real("cluster.sigma", "of log-normal step times")
              .above(0)
              .at_most(5)
              .by_default(0.5),
          Setting::real("cluster.tail-index", "of Pareto step times").above(1).by_default(2.5),
          Setting::text("cluster.from", "take step times from a run file, or a CSV")
              .as(Setting::Role::file),
          Setting::text(
              "cluster.small-parts",
              "a step on a part that is smaller than a batch takes the others' time, or less")
              .one_of({"full-time", "proportional"})
              .by_default("full-time"),
          Setting::real("cluster.jitter",
                        "sigma of a log-normal factor on each window; 0 unless step times are "
                        "constant")
              .at_least(0)
              .at_most(5)
              .by_default(0.1),
          Setting::reals("cluster.speeds", "each worker's relative speed")
              .at_least(1e-6)
              .at_most(1e6),
          Setting::real("cluster.speed-exponent", "worker i, from 1, has speed i to minus this")
              .at_least(0)
              .at_most(4)
              .by_default(0),
          Setting::real("cluster.straggler-chance", "that a worker straggles in a given period")
              .at_least(0)
              .at_most(1)
              .by_default(0),
          Setting::real("cluster.straggler-slowdown", "how many times slower it then is")
              .at_least(1)
              .at_most(1e6)
              .by_default(10),
          seconds("cluster.straggler-seconds", "length of a period").at_least(1e-4).by_default(1),
          Setting::text("cluster.pause", "WORKER@FROM..UNTIL in seconds, comma-separated")
              .as_list(),
          Setting::text("cluster.join", "WORKER@TIME: absent until then").as_list(),
          Setting::text("cluster.crash", "WORKER@TIME, or WORKER@TIME..RETURN").as_list(),
          seconds("cluster.latency", "seconds for each message, one way; by default 0"),
          Setting::real("cluster.bandwidth",
                        "bytes per second of the server's link, each way; by default unlimited")
              .at_least(1e-3),
          Setting::real("cluster.upload", "in its place, towards the server").at_least(1e-3),
          Setting::real("cluster.download", "in its place, from the server").at_least(1e-3),
          seconds("cluster.server-time", "seconds that the server takes per commit; by default 0"),
          Setting::text(
              "cluster.server-queue",
              "the server takes commits in-turn, the default, or shares its time among all")
              .one_of({"in-turn", "shared"}),
          Setting::integer("cluster.cores", "cores that workers queue for; by default one each")
              .at_least(1)
              .at_most(1e5)}};
  std::ranges::copy(region_settings(), std::back_inserter(group.settings));
  return group;
}

void resolve_cluster(Resolver& resolver) {
  PresetResolver preset(resolver);
  resolve_slowness(resolver, preset);
  if (rule_of(resolver.settings()).regional_servers) preset.take({"cluster.regions"});
  if (resolver.settings().text("clock") == "sim") {
    resolve_step_times(resolver, preset);
    resolve_links(resolver, preset);
    resolve_server_queue(resolver, preset);
    preset.take({"cluster.join", "cluster.crash", "cluster.cores"});
    return;
  }
  constexpr std::string_view when = "under the real clock";
  // No jitter is what the real clock imposes anyway.
  resolver.take_or("cluster.jitter", 0);
  if (resolver.settings().real("cluster.jitter") != 0) {
    throw InputError("cluster.jitter has no effect {}: remove it", when);
  }
  resolver.settings().erase("cluster.jitter");
  preset.forget("cluster.jitter");
  for (const Setting& setting : cluster_group().settings) resolver.refuse({setting.name}, when);
  preset.refuse_rest(when);
}

Cluster make_cluster(const Settings& settings) {
  const Settings given = settings.table("cluster");
  const auto workers = static_cast<int>(settings.integer("workers"));
  Cluster cluster;
  cluster.seed = settings.integer("seed");
  cluster.step_seconds = given.real_or("step-time", 0);
  cluster.distribution = enum_named<Cluster::Distribution>(
      Cluster::distribution_names, given.text_or("distribution", "constant"));
  cluster.shape = given.real_or("sigma", given.real_or("tail-index", 0));
  cluster.jitter = given.real_or("jitter", 0);
  cluster.speeds = make_speeds(given, workers);
  if (settings.text("clock") == "real") cluster.make_speeds_relative();
  cluster.straggler_chance = given.real("straggler-chance");
  cluster.straggler_slowdown = given.real_or("straggler-slowdown", 1);
  cluster.straggler_seconds = given.real_or("straggler-seconds", 1);
  cluster.pauses = parse_pauses(given, workers);
  cluster.absences = parse_absences(given, workers);
  cluster.cores = static_cast<int>(given.real_or("cores", 0));
  cluster.latency_seconds = given.real_or("latency", 0);
  cluster.bytes_per_second = given.real_or("bandwidth", never);
  cluster.server_seconds = given.real_or("server-time", 0);
  cluster.processor_sharing =
      cluster.server_seconds > 0 && given.text_or("server-queue", "") == "shared";
  if (given.has("upload")) cluster.upload = given.real("upload");
  if (given.has("download")) cluster.download = given.real("download");
  cluster.flops = given.real_or("flops", 0);
  add_regions(cluster, settings);
  return cluster;
}

}  // namespace parasol
