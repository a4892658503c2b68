#include "experiments/runs/data_source.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <vector>

#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "data/datasets/pixels.hpp"
#include "data/datasets/preparation.hpp"
#include "data/datasets/table_encoding.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/models/builtin/built_in.hpp"
#include "experiments/models/task/task_building.hpp"
#include "experiments/runs/earlier_preparation.hpp"
#include "experiments/runs/init_split.hpp"
#include "experiments/runs/installation.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/environment.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// What an evaluation of a text reads by default, so that its cost does not grow with the file.
constexpr std::int64_t evaluated_tokens = std::int64_t{1} << 18U;

fs::path from_environment(const char* variable) { return environment(variable).value_or(""); }

bool is_named_dataset(const std::string& name) {
  return std::ranges::count(dataset_names(), lowercase(name)) > 0;
}

bool is_decoded(const Dataset& data) {
  return data.kind == Dataset::Kind::table || data.kind == Dataset::Kind::bytes;
}

void refuse_what_does_not_apply(const Settings& settings, const Dataset& data) {
  const auto refuse = [&](std::initializer_list<const char*> names, const char* reason) {
    for (const char* name : names) {
      if (!settings.has(name)) continue;
      throw InputError("{} has no effect, since {} {}: remove it", name, settings.text("data.name"),
                       reason);
    }
  };
  if (data.kind != Dataset::Kind::table) {
    refuse({"data.labels", "data.features", "data.ignore", "data.decimal", "data.keep-ids",
            "data.categories", "data.sheet"},
           "is no table");
  }
  if (std::error_code ignored; data.files.empty() || !fs::is_directory(data.files.front(), ignored))
    refuse({"data.image-size"}, "is no folder of images");
  if (data.kind != Dataset::Kind::arrays) refuse({"data.pixels"}, "holds no arrays of bytes");
  if (!is_decoded(data)) refuse({"data.encoding"}, "is neither a table nor a text");
  if (const auto count = split(settings.text_or("data.encoding", ""), ',').size();
      count > 1 && count != data.files.size()) {
    throw InputError("data.encoding has {} names for {} files: give one, or one for each", count,
                     data.files.size());
  }
  if (settings.has("data.features"))
    refuse({"data.ignore", "data.keep-ids"}, "is read by data.features alone");
  if (data.is_text()) {
    if (is_on(settings, "data.encode-labels")) refuse({"data.encode-labels"}, "is text");
    refuse({"data.input-type"}, "is text");
  } else {
    refuse({"data.sequence-length"}, "is no text");
  }
  if (!data.is_text() || lowercase(data.files.front().extension().string()) != ".bin") {
    refuse({"data.token-type"}, "is no .bin file of tokens");
    if (data.kind != Dataset::Kind::table) refuse({"data.header"}, "is no table or .bin file");
  }
  if (data.train.clients && lowercase(data.files.front().extension().string()) == ".json")
    refuse({"data.client-id"}, "names its users");
  if (settings.has("data.client-id") && !data.train.clients) {
    throw InputError("{} has no column or array '{}{}' of client ids: check data.client-id",
                     settings.text("data.name"), settings.text("data.client-id"),
                     data.undivided ? "" : "_train");
  }
  if (!data.test.empty()) refuse({"data.test"}, "has a test set");
  if (!data.validation.empty() && settings.real_or("data.validation", 0) > 0) {
    refuse({"data.validation"}, "has a validation set");
  }
}

/// Whether a model that is sized by the labels would have outputs for classes that never occur.
bool has_empty_classes(Dataset data, const Settings& settings) {
  const std::string loss = lowercase(settings.text_or("loss", "cross-entropy"));
  if (data.is_text() || data.train.targets.size() != 1 ||
      settings.real_or("data.ignore-label", ignored_label) != ignored_label ||
      settings.has("data.downscale") || !loss.ends_with("cross-entropy")) {
    return false;
  }
  const Array& first = data.train.targets.front();
  const Extent extent = extent_of(data.target(0));
  // Beyond this, whole numbers may be quantities. Then the loss is not guessed.
  const double most = settings.has("loss") ? 1e6 : 100;
  if (first.width() != 1 || !first.words.empty() || !extent.whole || extent.high >= most ||
      extent.low < -1)
    return false;
  std::set<double> classes;
  for (const Array* array : data.target(0)) {
    const Tensor labels = array->values.to(at::kDouble).contiguous();
    classes.insert(labels.const_data_ptr<double>(),
                   labels.const_data_ptr<double>() + labels.numel());
  }
  // Beside classes from 0, a -1 may as well mark rows that have none.
  if (extent.low < 0) return classes == std::set{-1.0, 1.0};
  return classes.size() > 1 && static_cast<double>(classes.size()) <= extent.high &&
         (classes.size() == 2 || !loss.ends_with("binary-cross-entropy"));
}

/// Sets the switches that these data need, and drops those that are off to no effect.
void derive_switches(Settings& settings, const Dataset& data, Inputs& inputs,
                     const std::string& key) {
  const std::string model = settings.text_or("model.name", "mlp");
  const auto derive = [&](const char* name, const auto& is_needed) {
    // Trained weights fit their data only as those were prepared then.
    if (settings.has("init") && !settings.has(name)) settings.set(name, init_had(settings, name));
    if (is_on(settings, name) || settings.has("init")) return;
    const bool needed = *inputs.once<bool>(
        fmt::format("{} {} {:?} {}", name, key, model,
                    to_toml(settings.table("data")) + settings.text_or("loss", "")),
        is_needed);
    if (!needed) settings.erase(name);
    if (needed && !settings.has(name)) settings.set(name, true);
  };
  derive("data.encode-labels", [&] {
    return has_empty_classes(data, settings) && (is_built_in(model) || has_exported_classes(model));
  });
  derive("data.standardize", [&] {
    return data.kind == Dataset::Kind::table && !settings.has("data.input-type") &&
           (is_built_in(model) ? BuiltIn(model).use() != BuiltIn::Use::tokens
                               : !is_exported(model)) &&
           has_unlike_scales(data);
  });
}

/// A folder of text holds it as input.txt, as nanoGPT's do.
fs::path text_or_itself(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path / "input.txt", ignored) ? path / "input.txt" : path;
}

}  // namespace

std::vector<std::string> dataset_names() {
  return {"fashion-mnist", "mnist", "cifar10", "tiny-shakespeare"};
}

fs::path cache_folder() {
  const fs::path cache = from_environment("XDG_CACHE_HOME");
  return (cache.empty() ? from_environment("HOME") / ".cache" : cache) / "parasol";
}

fs::path locate_dataset(const std::string& name) {
  if (is_named_dataset(name)) {
    const fs::path chosen = from_environment("PARASOL_DATA");
    const fs::path own = (chosen.empty() ? cache_folder() / "data" : chosen) / lowercase(name);
    for (const fs::path& folder : {own, "/usr/share/datasets" / own.filename()}) {
      if (std::error_code ignored; fs::is_directory(folder, ignored)) return text_or_itself(folder);
    }
    throw InputError(
        "{0} is not installed: run 'parasol data fetch {0}', put its files in {1}, or give their "
        "folder as --data ./DIR",
        lowercase(name), own.string());
  }
  if (std::error_code ignored; fs::exists(name, ignored)) return text_or_itself(name);
  throw InputError(
      "there is no dataset, file or folder '{}': check the path, or did you mean '{}'?", name,
      nearest_spelling(name, dataset_names()));
}

ReadOptions read_options(const Settings& settings) {
  const auto list = [&](const char* name) { return split(settings.text_or(name, ""), ','); };
  ReadOptions options{
      .columns = {.labels = list("data.labels"),
                  .features = list("data.features"),
                  .ignored = list("data.ignore"),
                  .mixed_labels = is_on(settings, "data.encode-labels"),
                  .keep_ids = settings.has("data.keep-ids"),
                  .categories = list("data.categories"),
                  .client_id = settings.text_or("data.client-id", "")},
      .encodings = split(settings.text_or("data.encoding", "utf-8"), ','),
      .token_type = settings.text_or("data.token-type", ""),
      .sheet = settings.text_or("data.sheet", ""),
      .image_size = std::llround(settings.real_or("data.image-size", 0)),
      .converter = {installation().python, installation().resources / "python/scripts/convert.py"}};
  if (settings.has("data.header")) options.columns.header = settings.flag("data.header");
  if (settings.has("data.decimal")) {
    options.columns.decimal =
        settings.text("data.decimal") == "comma" ? DecimalMark::comma : DecimalMark::point;
  }
  if (settings.has("data.sequence-length")) {
    options.sequence_length = settings.integer("data.sequence-length");
  }
  return options;
}

std::shared_ptr<const Dataset> read_data(Settings& settings, Inputs& inputs) {
  const std::string name = settings.text("data.name");
  const fs::path path = locate_dataset(name);
  ReadOptions options = read_options(settings);
  const ColumnChoice& columns = options.columns;
  const std::string key = fmt::format(
      "{:?} {} {} {} {} {} {} {} {} {} {} {:?} {} {:?} {}", absolute_name(path), columns.labels,
      columns.features, columns.ignored, columns.decimal ? static_cast<int>(*columns.decimal) : -1,
      columns.header ? static_cast<int>(*columns.header) : -1, columns.keep_ids, options.encodings,
      columns.mixed_labels, options.sequence_length, options.token_type, columns.client_id,
      columns.categories, options.sheet, options.image_size);
  auto data = inputs.once<Dataset>(key, [&] {
    options.most_bytes = available_memory();
    return read_dataset(path, options);
  });
  if (data->train.empty()) throw InputError("{} has no x_train: add a training set", name);
  refuse_what_does_not_apply(settings, *data);

  settings.set("data.name", is_named_dataset(name) ? lowercase(name) : absolute_name(name));
  const auto by_default = [&](const char* setting, Value value) {
    if (!settings.has(setting)) settings.set(setting, std::move(value));
  };
  inherit_split(settings, *data);
  derive_switches(settings, *data, inputs, key);
  by_default("data.partition", std::string(data->train.clients ? "natural" : "iid"));
  if (is_decoded(*data)) by_default("data.encoding", std::string("utf-8"));
  if (data->test.empty()) by_default("data.test", data->is_text() ? 0.05 : 0.2);
  if (data->is_text()) {
    by_default("data.sequence-length", options.sequence_length);
    by_default("data.eval-subset",
               std::max<std::int64_t>(1, evaluated_tokens / options.sequence_length));
  }
  return data;
}

void shape_data(Dataset& data, const Settings& settings) {
  const bool channels_last = settings.has("data.channels-last");
  // Flat rows get their axes first.
  if (settings.has("data.shape")) {
    const auto& extents = settings.reals("data.shape");
    reshape_input(data, Shape(extents.begin(), extents.end()));
  }
  if (channels_last && !move_channels_first(data)) {
    throw InputError("data.channels-last has no effect, since the examples of {} are {}: remove it",
                     data.splits().front()->inputs.front().origin,
                     shape_text(data.splits().front()->inputs.front().shape()));
  }
}

void hold_out_sets(Dataset& data, const Settings& settings) {
  if (data.test.empty()) data.test = hold_out(data, settings.real("data.test"), "data.test");
  if (const double share = settings.real_or("data.validation", 0); share > 0) {
    data.validation = hold_out(data, share, "data.validation");
  }
}

void encode_targets(Dataset& data, bool numbers_too) {
  bool any = false;
  for (std::size_t i = 0; i < data.train.targets.size(); ++i) {
    const Array& target = data.train.targets[i];
    const bool countable = target.width() == 1 && extent_of(data.target(i)).whole;
    if (!countable || (target.words.empty() && !numbers_too)) continue;
    encode_labels(data, i);
    any = true;
  }
  if (numbers_too && !any) {
    throw InputError("data.encode-labels needs one whole number or word as a label: remove it");
  }
}

Dataset prepare_data(Dataset data, const Settings& settings,
                     const std::vector<TableColumn>& known) {
  // How a table is encoded depends on which rows train.
  const bool is_table = data.kind == Dataset::Kind::table;
  if (is_table) {
    hold_out_sets(data, settings);
    encode_table(data, available_memory(), known);
  }
  shape_data(data, settings);
  const bool all_bytes = settings.has("data.pixels");
  if (settings.has("data.downscale")) {
    downscale(data, settings.integer("data.downscale"), holds_pixels(data, 0, all_bytes));
  } else if (!all_bytes) {
    retype_low_targets(data);
  }
  encode_targets(data, is_on(settings, "data.encode-labels"));
  if (!is_table) hold_out_sets(data, settings);
  return data;
}

}  // namespace parasol
