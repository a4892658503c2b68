#include "experiments/runs/earlier_preparation.hpp"

#include <algorithm>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "actors/runtime/cores.hpp"
#include "data/datasets/table_encoding.hpp"
#include "data/readers/zip_archive.hpp"
#include "experiments/models/task/data_summary.hpp"
#include "experiments/models/task/task_building.hpp"
#include "experiments/runs/data_source.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

/// Not an object unless `export` wrote the file.
nlohmann::json export_notes(const std::string& path) {
  const ZipArchive archive(path);
  for (const std::string& name : archive.names()) {
    if (!name.ends_with("/extra/parasol.json")) continue;
    auto member = archive.open(name);
    constexpr std::uint64_t most_bytes = 1U << 28U;
    std::string text(std::min(member.size(), most_bytes), '\0');
    member.read(text.data(), text.size());
    return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  }
  return {};
}

}  // namespace

Preparation preparation_of(Dataset data, const Settings& settings, const std::string& summary) {
  if (needs_encoding(data)) encode_table(data, available_memory(), columns_in_summary(summary));
  encode_targets(data, is_on(settings, "data.encode-labels"));
  adopt_classes(data, summary);
  Preparation preparation{.features = data.feature_names, .classes = {}};
  for (const Array& target : data.train.targets) preparation.classes[target.name] = target.words;
  return preparation;
}

void check_same_preparation(const Preparation& now, const Preparation& then,
                            const std::string& source) {
  if (then.features != now.features && std::ranges::is_permutation(then.features, now.features)) {
    throw InputError("{} had these columns in another order: add --data.features '{}'", source,
                     fmt::join(then.features, ","));
  }
  const auto is_category = [](const std::string& name) {
    return name.find('=') != std::string::npos;
  };
  if (const auto [own, theirs] = std::ranges::mismatch(now.features, then.features);
      own != now.features.end() && theirs != then.features.end() &&
      (is_category(*own) || is_category(*theirs))) {
    throw InputError(
        "{} has the input '{}' where these data have '{}': give data with its categories", source,
        *theirs, *own);
  }
  for (const auto& [target, labels] : now.classes) {
    if (!then.classes.contains(target)) continue;
    std::map<std::string_view, std::size_t> earlier;
    for (const std::string& label : then.classes.at(target)) earlier.emplace(label, earlier.size());
    for (std::size_t number = 0; number < labels.size(); ++number) {
      const auto found = earlier.find(labels[number]);
      if (found == earlier.end() || found->second == number) continue;
      throw InputError(
          "'{}' is class {} here, but was class {} for {}: give the labels as its class numbers, "
          "which 'parasol check' lists for its data",
          labels[number], number, found->second, source);
    }
  }
}

bool is_exported(const std::string& path) { return export_notes(path).is_object(); }

bool has_exported_classes(const std::string& path) {
  const nlohmann::json notes = export_notes(path);
  return notes.is_object() && !notes.value("classes", nlohmann::json()).empty();
}

void check_exported_model(const Settings& settings, Dataset data) {
  const std::string& path = settings.text("model.name");
  const nlohmann::json notes = export_notes(path);
  if (!notes.is_object()) return;
  Preparation then;
  bool standardises = false;
  try {
    notes.at("features").get_to(then.features);
    notes.at("classes").get_to(then.classes);
    standardises =
        notes.value("standardises", notes.at("wrapped") == true && notes.at("members") == 1);
  } catch (const nlohmann::json::exception&) {
    throw InputError("the notes in {} are damaged: export it again", path);
  }
  if (standardises && is_on(settings, "data.standardize"))
    throw InputError("{} standardises its inputs itself: remove data.standardize", path);
  if (needs_encoding(data)) hold_out_sets(data, settings);
  check_same_preparation(preparation_of(std::move(data), settings), then, path);
}

}  // namespace parasol
