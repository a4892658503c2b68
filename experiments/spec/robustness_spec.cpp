#include "experiments/spec/robustness_spec.hpp"

#include <algorithm>

#include "experiments/config/declarations.hpp"
#include "experiments/spec/code_hash.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

template <class Info>
Settings own_settings_of(const Info& info, const Settings& given) {
  return Settings::checked(info.settings, given.values(), info.name);
}

template <class Info>
Settings declared_in_table(const Info& info, const Settings& table) {
  Settings own;
  for (const Setting& setting : info.settings) {
    if (table.has(setting.name)) own.set(setting.name, table.values().at(setting.name));
  }
  return own;
}

/// The commits of a whole round. `what` is the setting that needs one.
std::int64_t round_size_for(const Training& training, const std::string& what) {
  const RuleInfo& rule = training.rule_info;
  const std::int64_t size = training.peer ? 0 : training.rule->round_size(training.workers());
  if (size <= 0) {
    throw InputError("{} needs a round or a buffer of commits, and rule {} has neither: remove it",
                     what, rule.name);
  }
  if (!rule.takes_aggregator.value_or(rule.compression_use == CompressionUse::usual)) {
    throw InputError("rule {} does more with its commits than average them: remove {}", rule.name,
                     what);
  }
  return size;
}

void check_unsharded(const Training& training, const std::string& what) {
  if (training.servers > 1) throw InputError("{} needs the whole vector: remove servers", what);
}

/// The least class plus the greatest.
std::int64_t sum_of_outer_classes(const Objective& objective) {
  auto labels = objective.info().flips_labels ? objective.labels() : std::vector<std::int64_t>();
  std::erase_if(labels, [](std::int64_t label) { return label < 0; });
  if (labels.empty()) {
    throw InputError(
        "attack label-flip needs a model with one class for each example, and no "
        "data.ignore-label: choose another");
  }
  return std::ranges::min(labels) + std::ranges::max(labels);
}

void add_faulty_workers(Training& training, const RobustnessSpec& spec) {
  const RuleInfo& rule = training.rule_info;
  if (spec.faulty <= 0 || !spec.attack)
    throw InputError("faulty workers and an attack go together: give both, or neither");
  if (training.peer) throw InputError("rule {} has no server: remove faulty", rule.name);
  Robustness& run = training.robustness;
  run.faulty = spec.faulty;
  run.first_faulty = training.workers() - spec.faulty;

  const AttackInfo& attack = *spec.attack;
  const std::string what = "attack " + attack.name;
  const Settings own = own_settings_of(attack, spec.attack_settings);
  if (!attack.coordinatewise) check_unsharded(training, what);
  if (attack.kind == AttackInfo::Kind::flips_labels) {
    run.flip_labels = sum_of_outer_classes(*training.objective);
  } else if (attack.kind == AttackInfo::Kind::forges) {
    if (round_size_for(training, what) == 1)
      throw InputError("{} has no effect on rounds of one commit: choose another", what);
    if (attack.name == "mimic" && own.real_or("worker", 0) >= run.first_faulty)
      throw InputError("attack.worker must be honest: give one below {}", run.first_faulty);
    run.forges = attack.make(own);
  } else {
    if (rule.compression_use == CompressionUse::none && !rule.takes_aggregator.value_or(false)) {
      throw InputError("rule {} has messages of its own, which {} cannot change: use label-flip",
                       rule.name, what);
    }
    run.corrupts = attack.make(own);
  }
}

void add_robust_aggregation(Training& training, const RobustnessSpec& spec) {
  const AggregatorInfo& info = *spec.aggregator;
  const std::string what = "aggregator " + info.name;
  Robustness& run = training.robustness;
  run.f = spec.f.value_or(spec.faulty);
  run.first = spec.first;
  const bool mixes = spec.first == PreAggregation::mixing;
  if (spec.first == PreAggregation::bucketing) run.bucket_size = spec.bucket_size;
  run.uses_f = info.uses_f || mixes;
  if (spec.f && !run.uses_f)
    throw InputError("aggregator.f has no effect on {} without mixing: remove it", what);

  const std::int64_t commits = round_size_for(training, what);
  const std::int64_t vectors = (commits + run.bucket_size - 1) / run.bucket_size;
  if (vectors == 1) {
    throw InputError("{} has no effect on a single {}: remove it", what,
                     commits == 1 ? "commit" : "bucket");
  }
  if (!info.coordinatewise) check_unsharded(training, what);
  if (mixes) check_unsharded(training, "mixing");
  if (mixes && vectors <= 2 * run.f) {
    throw InputError("mixing needs over twice f = {} commits, and has {}: lower aggregator.f",
                     run.f, vectors);
  }
  run.aggregator = info.make(own_settings_of(info, spec.aggregator_settings));
  run.aggregator->check(vectors, run.f);
}

}  // namespace

RobustnessSpec robustness_spec(const Settings& settings) {
  RobustnessSpec spec{
      .faulty = static_cast<int>(settings.real_or("faulty", 0)),
      .first = enum_named<PreAggregation>(pre_aggregation_names,
                                          settings.text_or("aggregator.first", "none")),
      .bucket_size = static_cast<std::int64_t>(settings.real_or("aggregator.bucket-size", 2))};
  if (settings.has("attack.name")) {
    spec.attack = attack_called(settings.text("attack.name"));
    spec.attack_settings = declared_in_table(*spec.attack, settings.table("attack"));
  }
  const std::string name = settings.text_or("aggregator.name", "mean");
  if (name == "mean" && spec.first == PreAggregation::none) return spec;
  spec.aggregator = aggregator_called(name);
  spec.aggregator_settings = declared_in_table(*spec.aggregator, settings.table("aggregator"));
  if (settings.has("aggregator.f")) spec.f = settings.integer("aggregator.f");
  return spec;
}

void describe_robustness(Settings& settings, const RobustnessSpec& spec) {
  const auto add = [&](const char* name, const Value& value) {
    settings.set(name, declaration(name).parse(to_text(value)));
  };
  const auto add_part = [&](const std::string& table, const auto& info, const Settings& given) {
    settings.set(table + ".name", info.name);
    const Settings own = own_settings_of(info, given);
    for (const auto& [key, value] : own.values())
      settings.set(fmt::format("{}.{}", table, key), value);
  };
  if (spec.faulty != 0) add("faulty", spec.faulty);
  if (spec.attack) add_part("attack", *spec.attack, spec.attack_settings);
  if (spec.aggregator) add_part("aggregator", *spec.aggregator, spec.aggregator_settings);
  if (spec.f) add("aggregator.f", *spec.f);
  if (spec.first != PreAggregation::none)
    add("aggregator.first", pre_aggregation_names.at(static_cast<std::size_t>(spec.first)));
  if (spec.first == PreAggregation::bucketing) add("aggregator.bucket-size", spec.bucket_size);
}

std::map<std::string, std::string> robustness_hashes(const RobustnessSpec& spec) {
  const auto hash_of = [](const auto& info) {
    return info.fingerprint.empty() ? code_hash("robust:" + info.name) : info.fingerprint;
  };
  std::map<std::string, std::string> hashes;
  if (spec.attack) hashes["attack_hash"] = hash_of(*spec.attack);
  if (spec.aggregator) hashes["aggregator_hash"] = hash_of(*spec.aggregator);
  return hashes;
}

void add_robustness(Training& training, const RobustnessSpec& spec) {
  training.robustness.seed = training.batches.seed;
  if (spec.faulty != 0 || spec.attack) add_faulty_workers(training, spec);
  if (spec.aggregator) return add_robust_aggregation(training, spec);
  if (spec.f || spec.first != PreAggregation::none)
    throw InputError("f, bucketing and mixing have no effect without an aggregator: give one");
}

}  // namespace parasol
