#include "experiments/config/model_settings.hpp"

#include <cmath>

#include <fmt/ranges.h>

#include "data/readers/decoding.hpp"
#include "experiments/config/partition_settings.hpp"
#include "experiments/config/scoring_settings.hpp"
#include "experiments/models/builtin/built_in.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

Setting size(std::string name, std::string help, double most) {
  return Setting::integer(std::move(name), std::move(help)).at_least(1).at_most(most);
}

/// A switch whose default depends on the data.
Setting by_data(std::string name, std::string help) {
  Setting setting = Setting::flag(std::move(name), std::move(help));
  setting.fallback.reset();
  return setting;
}

std::vector<Setting> network_settings() {
  return {
      Setting::text("task", "FILE.py:NAME of a parasol.Task, in place of model, data and loss")
          .as(Setting::Role::file),
      Setting::text("model.name",
                    "a TorchScript file; or mlp, cnn, resnet20, edsr, lstm or transformer, with "
                    "sizes as in mlp:200,100")
          .as(Setting::Role::file)
          .by_default("mlp:128"),
      Setting::real("model.dropout", "mlp, cnn, lstm, transformer: the share to drop")
          .at_least(0)
          .below(1),
      Setting::text("model.outputs", "names for the parts of a tuple that the model returns")
          .as_list(),
      Setting::text("model.class-axis", "where an example's output has its classes, if unclear")
          .one_of({"first", "last"}),
      Setting::text(
          "loss",
          "cross-entropy, clipped-cross-entropy, binary-cross-entropy, mse, l1, or model "
          "for its own; for several outputs, NAME=LOSS,...; by default as the targets suggest"),
      Setting::text("loss-weights", "for several outputs, NAME=WEIGHT,...; by default 1"),
      Setting::text("init", "a run of the same model, whose final weights are the start")
          .as(Setting::Role::file),
      Setting::flag("init-unchecked", "allow held-out examples that init may have trained on")};
}

std::vector<Setting> reading_settings() {
  return {
      Setting::text("data.name",
                    "fashion-mnist, mnist, cifar10, tiny-shakespeare; a table, or a .npz, HDF5, "
                    "LIBSVM, LEAF, "
                    "text or token file; or a folder of such, of images, or of IDX or .npy files")
          .as(Setting::Role::file)
          .by_default("fashion-mnist"),
      Setting::text("data.labels", "table: the label columns; by default label, target, class or y")
          .as_list(),
      Setting::text("data.features", "table: the feature columns; by default all others").as_list(),
      Setting::text("data.ignore", "table: columns to leave out of the default features").as_list(),
      Setting::text("data.client-id",
                    "the column that names each example's client, or the NAME of arrays such "
                    "as NAME_train"),
      Setting::flag("data.keep-ids", "table: columns such as id stay among the default features"),
      Setting::text("data.categories", "table: columns of categories that look like numbers")
          .as_list(),
      by_data("data.header",
              "table, .bin: whether the file has a header; if false, columns are 0, 1, ..."),
      Setting::text("data.sheet", "the sheet of a workbook that has several"),
      size("data.image-size",
           "a folder of images: the side of the square that each is scaled and cut to", 1e4),
      Setting::text("data.encoding",
                    "table, text: such as windows-1252 or utf-16, or bytes for a text as it is; by "
                    "default utf-8"),
      Setting::text("data.decimal", "table: the decimal mark, if the numbers do not show it")
          .one_of({"point", "comma"}),
      size("data.sequence-length", "text: tokens in an example; by default 64", 1e7),
      Setting::text("data.token-type", "how a .bin file without a header stores its tokens")
          .one_of({"uint8", "uint16", "uint32", "int16", "int32", "int64"})};
}

std::vector<Setting> preparing_settings() {
  return {
      Setting::flag("data.channels-last", "images are stored as height, width, channels"),
      Setting::reals("data.shape", "gives each example this shape").at_least(1).at_most(1e9),
      Setting::text("data.input-type",
                    "float or integer, unscaled; for several inputs, NAME=TYPE,...; by default "
                    "the bytes of images are pixels"),
      Setting::flag("data.pixels", "all bytes are pixels, whether or not they look like images"),
      size("data.downscale", "learn to enlarge the images by this factor", 64).at_least(2),
      by_data("data.encode-labels",
              "number the distinct labels from 0; by default if a built-in model would have empty "
              "classes"),
      by_data("data.standardize",
              "to the training set's mean and deviation; by default for a table with very unlike "
              "scales"),
      size("data.crop", "train on random squares of this side", 1e5),
      size("data.pad", "add zeros on each side, and then crop at random", 1e4),
      Setting::flag("data.flip", "mirror half of the training images, left to right")};
}

std::vector<Setting> dividing_settings() {
  return {
      Setting::real("data.test",
                    "share to hold out if there is no test set; by default 0.2, or 0.05 of a text")
          .above(0)
          .below(1),
      Setting::real("data.validation", "share of the training set to hold out, for val_*")
          .at_least(0)
          .below(1),
      size("data.eval-subset", "evaluate at most this many fixed examples of each set", 1e15),
      by_data("eval-clients",
              "also evaluate each client or worker; by default if there are clients"),
      size("batch-size", "samples in a batch", 1e7).by_default(128),
      size("accumulate", "batches in a local step; by default 1", 1e5)};
}

/// A switch that is off leaves no setting, so that a new one changes no earlier run's config.
void take_those_given(Resolver& resolver) {
  static const SettingGroup group = model_group();
  for (const Setting& setting : group.settings) {
    if (setting.kind != Setting::Kind::flag) {
      resolver.take(setting.name);
    } else if (resolver.is_given(setting.name)) {
      resolver.take(setting.name);
      if (setting.fallback && !resolver.settings().flag(setting.name))
        resolver.settings().erase(setting.name);
    }
  }
}

void refuse(const Settings& settings, const char* name, const std::string& when) {
  if (settings.has(name)) throw InputError("{} has no effect {}: remove it", name, when);
}

void resolve_encoding(Settings& settings) {
  if (!settings.has("data.encoding")) return;
  auto names = split(lowercase(settings.text("data.encoding")), ',');
  for (std::string& name : names) {
    const auto known = name == "bytes" ? std::optional(name) : encoding_called(name);
    if (!known) {
      throw InputError("unknown data.encoding '{}': give a name that 'iconv -l' lists", name);
    }
    name = *known;
  }
  settings.set("data.encoding", fmt::format("{}", fmt::join(names, ",")));
}

void resolve_network(Settings& settings) {
  if (settings.has("loss") && lowercase(trimmed(settings.text("loss"))) == "model") {
    settings.set("loss", "model");
  }
  const std::string name = settings.text("model.name");
  if (!is_built_in(name)) {
    refuse(settings, "model.dropout", "on a model from a file");
    return;
  }
  const BuiltIn model(name);
  settings.set("model.name", model.full_name());
  if (!model.takes_dropout()) refuse(settings, "model.dropout", "on " + model.full_name());
  refuse(settings, "model.outputs", "on a built-in model");
  refuse(settings, "model.class-axis", "on a built-in model");
}

}  // namespace

SettingGroup model_group() {
  SettingGroup group{.title = "Model and data", .settings = {}};
  for (const auto& some : {network_settings(), reading_settings(), preparing_settings(),
                           partition_settings(), dividing_settings(), scoring_settings()}) {
    group.settings.insert(group.settings.end(), some.begin(), some.end());
  }
  return group;
}

void resolve_model(Resolver& resolver) {
  Settings& settings = resolver.settings();
  const bool has_partition = resolver.is_given("data.partition");
  take_those_given(resolver);
  // The default depends on whether the data name their clients.
  if (!has_partition) settings.erase("data.partition");
  resolver.take("eval-train");
  resolve_network(settings);
  resolve_encoding(settings);
  if (!settings.has("init")) refuse(settings, "init-unchecked", "without init");
  resolve_partition(settings);
  if (!settings.has("data.shape")) return;
  for (const double extent : settings.reals("data.shape")) {
    if (extent != std::floor(extent))
      throw InputError("data.shape has {}: give whole numbers", extent);
  }
}

bool names_file(std::string_view name, const Value& value) {
  return role_of(name) == Setting::Role::file &&
         !(name == "model.name" && is_built_in(to_text(value)));
}

}  // namespace parasol
