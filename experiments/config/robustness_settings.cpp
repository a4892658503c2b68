#include "experiments/config/robustness_settings.hpp"

#include "optimizers/input_error.hpp"
#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/robustness.hpp"

namespace parasol {
namespace {

template <class Info>
std::vector<std::string> names_in_catalogue(const std::deque<Info>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Info& info : all) names.push_back(info.name);
  return names;
}

void resolve_attack(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take("faulty");
  if (settings.real_or("faulty", 0) == 0) {
    settings.erase("faulty");
    for (const std::string& name : known_names()) {
      if (name.starts_with("attack")) resolver.refuse({name}, "without faulty workers");
    }
    return;
  }
  if (!resolver.is_given("attack.name"))
    throw InputError("faulty does not say what those workers do: add --attack");
  resolver.take_all({"attack.name", "attack-file"});
  resolver.take_component("attack", attack_called(settings.text("attack.name")).settings);
}

void resolve_aggregator(Resolver& resolver) {
  Settings& settings = resolver.settings();
  const bool named = resolver.is_given("aggregator.name");
  resolver.take_all({"aggregator.name", "aggregator-file", "aggregator.first"});
  const AggregatorInfo& chosen = aggregator_called(settings.text("aggregator.name"));
  const std::string first = settings.text("aggregator.first");
  if (first == "bucketing") resolver.take("aggregator.bucket-size");
  resolver.refuse({"aggregator.bucket-size"}, "unless aggregator.first is bucketing");
  if (chosen.uses_f || first == "mixing") resolver.take("aggregator.f");
  resolver.refuse({"aggregator.f"}, fmt::format("on aggregator {} without mixing", chosen.name));
  resolver.take_component("aggregator", chosen.settings);
  if (first != "none") return;
  settings.erase("aggregator.first");
  if (!named) settings.erase("aggregator.name");
}

}  // namespace

SettingGroup robustness_group() {
  return {
      .title = "Faulty workers and robust aggregation",
      .settings = {
          Setting::integer("faulty", "how many of the workers are faulty; they are the last")
              .at_least(0)
              .at_most(1e5)
              .by_default(0),
          Setting::text("attack.name", "what they do; or FILE.py:NAME")
              .one_of(names_in_catalogue(attacks())),
          Setting::text("attack-file", "where an attack in Python came from; a run fills it in")
              .as(Setting::Role::file),
          Setting::text("aggregator.name",
                        "stands in for the mean of a round or a buffer; or FILE.py:NAME")
              .one_of(names_in_catalogue(aggregators()))
              .by_default("mean"),
          Setting::text("aggregator-file",
                        "where an aggregator in Python came from; a run fills it in")
              .as(Setting::Role::file),
          Setting::integer("aggregator.f",
                           "trimmed-mean, krum, mixing: commits to withstand; by default faulty")
              .at_least(0)
              .at_most(1e5),
          Setting::text("aggregator.first",
                        "before it, average random buckets, or mix each commit with its nearest")
              .one_of({pre_aggregation_names.begin(), pre_aggregation_names.end()})
              .by_default("none"),
          Setting::integer("aggregator.bucket-size", "commits in a bucket")
              .at_least(2)
              .at_most(1e5)
              .by_default(2)}};
}

std::vector<SettingGroup> robustness_component_groups() {
  std::vector<SettingGroup> groups;
  const auto add = [&](const std::string& table, const auto& all) {
    for (const auto& info : all)
      groups.push_back(
          {.title = table + ' ' + info.name, .settings = within(table, info.settings)});
  };
  add("aggregator", aggregators());
  add("attack", attacks());
  return groups;
}

void resolve_robustness(Resolver& resolver) {
  resolve_attack(resolver);
  resolve_aggregator(resolver);
}

bool is_unused_by_robustness(const RawConfig& point, const std::string& name) {
  const auto value = [&](const char* setting, const char* absent) {
    const auto found = point.find(setting);
    return found != point.end() ? found->second : absent;
  };
  const auto lacks_it = [&](const auto& info) {
    const std::string own = name.substr(name.find('.') + 1);
    return own != "name" && std::ranges::count(info.settings, own, &Setting::name) == 0;
  };
  if (name.starts_with("attack.")) {
    return value("faulty", "0") == "0" ||
           (point.contains("attack.name") && lacks_it(attack_called(point.at("attack.name"))));
  }
  if (!name.starts_with("aggregator.") || name == "aggregator.first") return false;
  const AggregatorInfo& chosen = aggregator_called(value("aggregator.name", "mean"));
  const std::string first = value("aggregator.first", "none");
  if (name == "aggregator.bucket-size") return first != "bucketing";
  return name == "aggregator.f" ? !chosen.uses_f && first != "mixing" : lacks_it(chosen);
}

}  // namespace parasol
