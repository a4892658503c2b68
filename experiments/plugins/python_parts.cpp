#include "experiments/plugins/python_parts.hpp"

#include <algorithm>
#include <filesystem>
#include <list>

#include "experiments/plugins/external_task.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::function<PythonPart(const std::string&)> part_loader;

std::list<PythonPart>& added_parts() {
  // Never destroyed, since Python may go first.
  static auto& parts = *new std::list<PythonPart>;
  return parts;
}

std::string& name_of(PythonPart& part) {
  return std::visit([](auto& info) -> std::string& { return info.name; }, part.info);
}

bool is_of_kind(const PythonPart& part, const PartSetting& kind) {
  return part_settings.at(part.info.index()).table == std::string_view(kind.table);
}

bool is_name_taken(const PythonPart& part, const std::string& name) {
  const auto is_in = [&](const auto& all) {
    return std::ranges::any_of(all, [&](const auto& info) { return info.name == name; });
  };
  if (std::holds_alternative<CompressorInfo>(part.info)) return is_in(compressors());
  if (std::holds_alternative<AggregatorInfo>(part.info)) return is_in(aggregators());
  if (std::holds_alternative<AttackInfo>(part.info)) return is_in(attacks());
  return registered_rules().contains(unaliased(name));
}

void add_to_catalogue(PythonPart& part) {
  const auto with_fingerprint = [&](auto* info) {
    info->fingerprint = part.fingerprint;
    return *info;
  };
  if (auto* info = std::get_if<RuleInfo>(&part.info)) add_rule(*info);
  if (auto* info = std::get_if<CompressorInfo>(&part.info)) add_compressor(with_fingerprint(info));
  if (auto* info = std::get_if<AggregatorInfo>(&part.info)) add_aggregator(with_fingerprint(info));
  if (auto* info = std::get_if<AttackInfo>(&part.info)) add_attack(with_fingerprint(info));
}

PythonPart load_part(const PartSetting& kind, const std::string& origin) {
  if (!part_loader) throw NeedsPython();
  PythonPart part = part_loader(origin);
  if (!is_of_kind(part, kind)) throw InputError("{} is no {}: name one", origin, kind.table);
  return part;
}

}  // namespace

void set_part_loader(std::function<PythonPart(const std::string&)> load) {
  part_loader = std::move(load);
}

std::string add_part(PythonPart part) {
  const PartSetting& kind = part_settings.at(part.info.index());
  const auto is_taken = [&](const std::string& name) { return is_name_taken(part, name); };
  std::string& name = name_of(part);
  if (!is_plain_name(name)) {
    throw InputError(
        "a {} cannot be called '{}': give its class a name of lower-case letters, "
        "digits and hyphens",
        kind.table, name);
  }
  if (is_taken(name) && python_part(kind, name) == nullptr) name.insert(0, "python-");
  const std::string stem = name;
  for (int number = 2; is_taken(name); ++number) name = fmt::format("{}-{}", stem, number);
  add_to_catalogue(part);
  return name_of(added_parts().emplace_back(std::move(part)));
}

bool names_part(std::string_view setting) {
  return std::ranges::count(part_settings, setting, &PartSetting::name) > 0;
}

bool names_python_object(std::string_view text) { return text.find(".py:") != std::string::npos; }

std::string part_name(const PartSetting& kind, const std::string& text) {
  if (text.ends_with(".py"))
    throw InputError("{0} {1} lacks its class: write {1}:NAME", kind.table, text);
  if (!names_python_object(text)) return text;
  const std::size_t colon = text.rfind(':');
  const std::string origin =
      std::filesystem::weakly_canonical(std::filesystem::absolute(text.substr(0, colon))).string() +
      text.substr(colon);
  for (PythonPart& part : added_parts()) {
    if (part.origin == origin && is_of_kind(part, kind)) return name_of(part);
  }
  return add_part(load_part(kind, origin));
}

void load_part_as(const PartSetting& kind, const std::string& origin, const std::string& name) {
  if (python_part(kind, name) != nullptr) return;
  if (!names_python_object(origin)) {
    throw InputError(
        "the run's {0} is the Python object {1}: give it again, as {0}= or --{0} FILE.py:NAME",
        kind.table, origin);
  }
  PythonPart part = load_part(kind, origin);
  name_of(part) = name;
  add_part(std::move(part));
}

const PythonPart* python_part(const PartSetting& kind, const std::string& name) {
  for (PythonPart& part : added_parts()) {
    if (name_of(part) == name && is_of_kind(part, kind)) return &part;
  }
  return nullptr;
}

}  // namespace parasol
