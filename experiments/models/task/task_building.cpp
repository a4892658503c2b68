#include "experiments/models/task/task_building.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include <c10/util/accumulate.h>
#include <fmt/ranges.h>

#include "data/datasets/hashing.hpp"
#include "data/datasets/pixels.hpp"
#include "data/datasets/preparation.hpp"
#include "experiments/models/builtin/built_in.hpp"
#include "experiments/models/task/by_name.hpp"
#include "experiments/models/task/data_warnings.hpp"
#include "experiments/models/task/dry_run.hpp"
#include "experiments/models/task/head_fitting.hpp"
#include "experiments/models/task/own_loss.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::int64_t byte_values = 256;
constexpr std::int64_t most_colours = 4;

Encoding usual_encoding(Dataset& data, std::size_t input, const Settings& settings) {
  const Array& array = data.train.inputs[input];
  if (data.is_text()) return Encoding::integer;
  if (holds_pixels(data, input, settings.has("data.pixels"))) return Encoding::pixels;
  if (array.holds_bytes()) return Encoding::real;
  return c10::isIntegralType(array.values.scalar_type(), /*includeBool=*/false) ? Encoding::integer
                                                                                : Encoding::real;
}

void encode_input(Dataset& data, std::size_t input, Encoding encoding) {
  if (encoding == Encoding::integer && !extent_of(data.input(input)).whole) {
    throw InputError("{} is to be tokens or other whole numbers, and has fractions: check the data",
                     data.train.inputs[input].origin);
  }
  for (Array* array : data.input(input)) array->encoding = encoding;
}

/// Once the inputs are encoded.
void finish_inputs(Task& task, const Settings& settings) {
  Dataset& data = task.data;
  if (is_on(settings, "data.standardize")) {
    bool any = false;
    for (std::size_t i = 0; i < data.train.inputs.size(); ++i) {
      if (data.train.inputs[i].encoding == Encoding::integer) continue;
      standardise(data, i);
      any = true;
    }
    if (!any) throw InputError("data.standardize has no effect on integer inputs: remove it");
  }
  const auto pixels = [&](const char* name) { return std::llround(settings.real_or(name, 0)); };
  task.augmentation = Augmentation(
      {.crop = pixels("data.crop"), .pad = pixels("data.pad"), .flip = settings.has("data.flip")},
      data.train);
}

std::vector<std::optional<Value>> given_input_types(const Dataset& data, const Settings& settings) {
  return values_by_name(settings, Setting::text("data.input-type", "").one_of({"float", "integer"}),
                        data.train.inputs);
}

Shape image_shape(const BuiltIn& model, Shape shape, const std::string& origin) {
  if (shape.size() == 2) shape.insert(shape.begin(), 1);
  if (shape.size() != 3) {
    throw InputError("{} needs images, and the examples of {} are {}: add --data.shape C,H,W",
                     model.family, origin, shape_text(shape));
  }
  if (shape[2] <= most_colours && shape[0] > most_colours) {
    throw InputError("the images of {} are {}, with the colours last: add --data.channels-last",
                     origin, shape_text(shape));
  }
  return shape;
}

struct Sizing {
  Shape input;
  /// As BuiltIn::design() takes it.
  std::int64_t outputs = 0;
};

Sizing size_for_tokens(const BuiltIn& model, Task& task, const Shape& input, const Shape& target) {
  Dataset& data = task.data;
  const Array& tokens = data.train.inputs.front();
  const Extent extent = extent_of(data.input(0));
  if (input.size() != 1 || target != input || extent.low < 0 || extent.high >= 1e6) {
    throw InputError(
        "{} needs text, or rows of tokens from 0 with a label for each, and {} has {} with targets "
        "{}: choose another model",
        model.family, tokens.origin, shape_text(input), shape_text(target));
  }
  const std::int64_t seen =
      std::max(count_classes(data, task.heads.front()), 1 + static_cast<std::int64_t>(extent.high));
  return {.input = input, .outputs = data.kind == Dataset::Kind::bytes ? byte_values : seen};
}

Sizing size_for(const BuiltIn& model, Task& task) {
  Dataset& data = task.data;
  const Examples sample = sample_batch(task, 1, /*training=*/true);
  Shape input = sample.inputs[0].sizes().slice(1).vec();
  const Shape target = sample.targets[0].sizes().slice(1).vec();
  const std::string& origin = data.train.inputs.front().origin;
  if (model.use() == BuiltIn::Use::tokens) return size_for_tokens(model, task, input, target);
  if (model.use() != BuiltIn::Use::features) input = image_shape(model, input, origin);
  if (model.use() == BuiltIn::Use::upscaling) {
    const std::int64_t factor = target.size() < 2 ? 0 : target.back() / input[2];
    if (factor == 0) {
      throw InputError(
          "edsr needs targets that are larger images than those of {}: add --data.downscale 2",
          origin);
    }
    return {.input = input, .outputs = factor};
  }
  const std::int64_t width = c10::multiply_integers(target);
  if (task.heads.front().loss != Loss::cross_entropy || width != 1) {
    return {.input = input, .outputs = width};
  }
  const std::int64_t classes = count_classes(data, task.heads.front());
  if (classes < 2) {
    throw InputError("every label in {} is 0: check the data", data.train.targets.front().origin);
  }
  return {.input = input, .outputs = classes};
}

/// Uses the MLP's own backward pass, where that applies. It needs no dry run.
bool use_fast_mlp(Task& task, const BuiltIn& model, const Sizing& sizing, double dropout) {
  const Array& labels = task.data.train.targets.front();
  const Extent extent = extent_of(task.data.target(0));
  const bool ignores = std::ranges::any_of(task.heads.front().ignored, [&](std::int64_t label) {
    return label >= 0 && static_cast<double>(label) <= extent.high;
  });
  if (model.family != "mlp" || dropout > 0 || task.heads.front().loss != Loss::cross_entropy ||
      labels.width() != 1 || extent.low < 0 || ignores) {
    return false;
  }
  fit_head(task.heads.front(), task, {sizing.outputs}, {}, std::nullopt);
  std::vector<std::int64_t> widths = model.sizes;
  widths.insert(widths.begin(), c10::multiply_integers(sizing.input));
  widths.push_back(sizing.outputs);
  task.mlp.emplace(widths, task.heads.front().clipped);
  task.bytes_per_example = 4 * std::accumulate(widths.begin(), widths.end(), 0.0);
  task.operations_per_example = task.spec->parameters();
  return true;
}

void fit_built_in(Task& task, const Settings& settings, double most_bytes) {
  const BuiltIn model(task.name);
  Dataset& data = task.data;
  const bool reads_tokens = model.use() == BuiltIn::Use::tokens;
  if (data.train.inputs.size() != 1 || data.train.targets.size() != 1) {
    throw InputError(
        "{} takes one input and one target, and there are {} and {} with {}: give those, or your "
        "own model",
        model.family, data.train.inputs.size(), data.train.targets.size(),
        data.train.inputs.front().origin);
  }
  if (data.is_text() && !reads_tokens) {
    throw InputError(
        "{} is read as text, which {} cannot model: give lstm or transformer, or for a table "
        "data.labels",
        data.train.inputs.front().origin, model.family);
  }
  const bool typed = given_input_types(data, settings).front().has_value();
  const bool bytes = data.train.inputs.front().holds_bytes();
  if (typed && (reads_tokens || !bytes || settings.text("data.input-type").ends_with("integer"))) {
    throw InputError("data.input-type has no effect on {} with these data: remove it",
                     model.family);
  }
  encode_input(data, 0,
               reads_tokens      ? Encoding::integer
               : bytes && !typed ? usual_encoding(data, 0, settings)
                                 : Encoding::real);
  finish_inputs(task, settings);
  task.heads = choose_heads(data, settings);

  const Sizing sizing = size_for(model, task);
  const double dropout = settings.real_or("model.dropout", 0);
  task.spec = model.design(sizing.input, sizing.outputs, dropout);
  if (const double count = task.spec->parameters(); 3 * 4 * count > most_bytes) {
    throw InputError(
        "{} has {:.0f} parameters, which one step would not fit in {:.3g} GB: use a smaller model",
        task.name, count, most_bytes / 1e9);
  }
  for (const auto& weight : task.spec->all_weights()) {
    task.shapes.push_back(weight.shape);
    task.weight_names.push_back(weight.name);
  }
  const bool flat = model.use() == BuiltIn::Use::features;
  task.hash = hash_text(fmt::format(
      "{} from {} to {}", task.name,
      flat ? std::to_string(c10::multiply_integers(sizing.input)) : shape_text(sizing.input),
      sizing.outputs));
  task.predicting = Call{.method = "forward", .arguments = {{.name = "x"}}};
  if (use_fast_mlp(task, model, sizing, dropout)) return;
  task.network = std::make_shared<Network>(*task.spec);
  const Examples batch = sample_batch(task, 3, /*training=*/false);
  fit_heads(task, try_predicting(task, batch), batch, reads_tokens ? -1 : 1);
  dry_run(task, /*lenient=*/false);
}

/// Arrays go to the arguments of their names. What is left over goes by order, if that is plain.
std::optional<Call> match_arguments(const Task& task, const std::string& method,
                                    bool with_targets) {
  Call call{.method = method};
  auto open = task.network->arguments(method);
  const auto assign = [&](auto place, Call::Argument argument) {
    argument.name = place->name;
    call.arguments.push_back(std::move(argument));
    open.erase(place);
  };
  std::vector<Call::Argument> unplaced;
  const auto place_by_name = [&](const std::vector<Array>& arrays, bool is_target) {
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      const Call::Argument argument{.name = arrays[i].name, .is_target = is_target, .array = i};
      const bool sole = arrays.size() == 1 && argument.name == (is_target ? "y" : "x");
      const auto place = std::ranges::find(open, argument.name, &Network::Argument::name);
      if (place != open.end() && (!sole || is_target)) {
        assign(place, argument);
      } else {
        unplaced.push_back(argument);
      }
    }
  };
  place_by_name(task.data.train.inputs, false);
  if (with_targets) place_by_name(task.data.train.targets, true);
  for (const Call::Argument& argument : unplaced) {
    const auto peers = std::ranges::count(unplaced, argument.is_target, &Call::Argument::is_target);
    const bool in_order = peers == 1 || argument.name == std::to_string(argument.array);
    if (open.empty() && argument.is_target) continue;
    if (open.empty() || !in_order) return std::nullopt;
    assign(open.begin(), argument);
  }
  if (std::ranges::any_of(open, &Network::Argument::required)) return std::nullopt;
  return call;
}

[[noreturn]] void refuse_arguments(const Task& task, const std::string& method) {
  throw InputError(
      "{} has {}({}), and {} the inputs [{}] and targets [{}]: name the arrays x_train.ARGUMENT, "
      "or "
      "if it computes its loss, add --loss model",
      task.name, method, fmt::join(names_of(task.network->arguments(method)), ", "),
      task.data.files.front().string(), fmt::join(names_of(task.data.train.inputs), ", "),
      fmt::join(names_of(task.data.train.targets), ", "));
}

void name_outputs(Task& task, const Settings& settings, const Examples& batch) {
  if (!settings.has("model.outputs")) return;
  if (!task.predicting) {
    throw InputError("model.outputs has no effect, since {} computes its loss: remove it",
                     task.name);
  }
  const auto outputs = try_predicting(task, batch);
  const auto names = split(settings.text("model.outputs"), ',');
  const std::set<std::string> distinct(names.begin(), names.end());
  if (outputs.empty() || outputs.front().name != "0") {
    throw InputError("model.outputs has no effect, since {} returns no plain tuple: remove it",
                     task.name);
  }
  if (names.size() != outputs.size() || distinct.size() != names.size() || distinct.contains("")) {
    throw InputError("{} returns {} outputs: give model.outputs as many different names", task.name,
                     outputs.size());
  }
  task.output_names = names;
}

void encode_for_own_loss(Dataset& data) {
  for (std::size_t i = 0; i < data.train.targets.size(); ++i) {
    const Array& array = data.train.targets[i];
    const bool whole = !array.values.is_floating_point() ||
                       (data.kind == Dataset::Kind::table && holds_classes(data, i));
    const bool pixels =
        array.holds_bytes() && array.shape().size() >= 2 && extent_of(data.target(i)).high > 1;
    for (Array* each : data.target(i)) {
      each->encoding = pixels ? Encoding::pixels : whole ? Encoding::integer : Encoding::real;
    }
  }
}

void fit_file(Task& task, const Settings& settings, const ModelFile& file) {
  Dataset& data = task.data;
  task.network = file.network;
  task.hash = file.hash;
  for (const auto& [key, weight] : file.network->weights()) {
    task.shapes.push_back(weight.sizes().vec());
    task.weight_names.push_back(key);
  }
  const auto types = given_input_types(data, settings);
  for (std::size_t i = 0; i < types.size(); ++i) {
    encode_input(data, i,
                 !types[i]                       ? usual_encoding(data, i, settings)
                 : to_text(*types[i]) == "float" ? Encoding::real
                                                 : Encoding::integer);
  }
  finish_inputs(task, settings);

  task.predicting = match_arguments(task, "forward", false);
  const bool has_loss = file.network->has_method("loss");
  if (settings.has("loss") ? settings.text("loss") == "model"
                           : has_loss || !task.predicting || data.train.targets.empty()) {
    const std::string method = has_loss ? "loss" : "forward";
    task.own_loss = match_arguments(task, method, true);
    if (!task.own_loss) refuse_arguments(task, method);
    if (settings.has("loss-weights")) {
      throw InputError("loss-weights has no effect, since {} computes its loss: remove it",
                       task.name);
    }
    encode_for_own_loss(data);
  } else if (!task.predicting) {
    refuse_arguments(task, "forward");
  } else if (data.train.targets.empty()) {
    throw InputError("{} has no y_train to go with it: add that", data.train.inputs.front().origin);
  }

  const Examples batch = sample_batch(task, 3, /*training=*/false);
  name_outputs(task, settings, batch);
  std::optional<std::int64_t> class_axis;
  if (settings.has("model.class-axis")) {
    class_axis = settings.text("model.class-axis") == "first" ? 1 : -1;
  }
  if (!task.own_loss) {
    task.heads = choose_heads(data, settings);
    fit_heads(task, try_predicting(task, batch), batch, class_axis);
  }
  dry_run(task, settings.has("model.lenient"));
  if (task.own_loss) fit_own_loss(task, settings, class_axis);
  if (class_axis && std::ranges::count(task.heads, Loss::cross_entropy, &OutputHead::loss) == 0) {
    throw InputError("model.class-axis has no effect without cross-entropy: remove it");
  }
}

void check_ignored_label(const Task& task, const Settings& settings) {
  const auto& targets = task.data.train.targets;
  if (settings.real_or("data.ignore-label", ignored_label) != ignored_label &&
      std::ranges::count(targets, Encoding::integer, &Array::encoding) == 0) {
    throw InputError(
        "data.ignore-label has no effect, since no target is read as class numbers: remove it, or "
        "give --loss cross-entropy");
  }
}

}  // namespace

Task build_task(const Settings& settings, Dataset data, const ModelFile* file, double most_bytes) {
  Task task{.name = settings.text("model.name"), .data = std::move(data)};
  task.counts_labels = settings.text_or("loss-count", "labels") == "labels";
  task.warnings = warn_of_odd_data(task.data, settings);
  if (file != nullptr) {
    fit_file(task, settings, *file);
  } else {
    fit_built_in(task, settings, most_bytes);
  }
  check_ignored_label(task, settings);
  task.evaluated_training_set = task.data.train;
  if (settings.has("data.eval-subset")) {
    for (Split* split : {&task.data.test, &task.data.validation, &task.evaluated_training_set}) {
      *split = fixed_subset(*split, settings.integer("data.eval-subset"));
    }
  }
  return task;
}

}  // namespace parasol
