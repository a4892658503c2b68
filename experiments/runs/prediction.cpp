#include "experiments/runs/prediction.hpp"

#include <algorithm>

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include "actors/runtime/cores.hpp"
#include "data/datasets/preparation.hpp"
#include "data/datasets/table_encoding.hpp"
#include "data/files/atomic_file.hpp"
#include "data/readers/csv.hpp"
#include "data/readers/npy.hpp"
#include "data/readers/tables.hpp"
#include "data/readers/zip_archive.hpp"
#include "experiments/models/task/by_name.hpp"
#include "experiments/models/task/model.hpp"
#include "experiments/runs/data_source.hpp"
#include "experiments/runs/memory_plan.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

std::string format_of(const fs::path& path) { return lowercase(path.extension().string()); }

Split chosen_split(Dataset& data, const std::string& name,
                   const std::optional<std::string>& split) {
  if (data.undivided) {
    if (split) {
      throw InputError(
          "--split has no effect, since {} has no splits: remove it. For the run's own data, --out "
          "FILE.csv says which rows were held out",
          name);
    }
    return data.train;
  }
  const std::string chosen = split.value_or("test");
  const Split& found = chosen == "test"  ? data.test
                       : chosen == "val" ? data.validation
                                         : data.train;
  if (found.empty())
    throw InputError("{} has no {} set: choose another with --split", name, chosen);
  return found;
}

/// Gives the input the encoding and statistics of the one that the model was trained on.
void treat_as(Array& input, const Array& trained, bool any_size) {
  const Shape shape = input.shape();
  const auto without_ones = [](Shape extents) {
    std::erase(extents, 1);
    return extents;
  };
  if (without_ones(shape) == without_ones(trained.shape())) {
    Shape whole = trained.shape();
    whole.insert(whole.begin(), input.rows());
    input.values = input.values.reshape(whole);
  } else if (!any_size) {
    throw InputError("an example of {} is {}, and the model was trained on {}: store it so",
                     input.origin, shape_text(shape), shape_text(trained.shape()));
  }
  const bool scaled = input.values.is_floating_point() && input.extent.low >= 0 &&
                      input.extent.high <= 1 && trained.extent.high > 1;
  const bool pixels = trained.encoding == Encoding::pixels;
  if (pixels && !input.holds_bytes() && !scaled) {
    throw InputError(
        "{} goes from {} to {}, and the model was trained on pixels: store uint8, or floats from 0 "
        "to 1",
        input.origin, input.extent.low, input.extent.high);
  }
  if (trained.encoding == Encoding::real && input.holds_bytes() && input.extent.high > 1 &&
      trained.extent.high <= 1) {
    throw InputError("{} holds bytes, and the model was trained on values up to 1: divide by 255",
                     input.origin);
  }
  if (trained.encoding == Encoding::integer && !input.extent.whole) {
    throw InputError("{} has fractions, and the model takes whole numbers: check the data",
                     input.origin);
  }
  input.encoding = pixels && scaled ? Encoding::real : trained.encoding;
  input.mean = trained.mean;
  input.deviation = trained.deviation;
}

void encode_as_trained(Array& input, const Dataset& read, const Dataset& trained_on,
                       std::vector<std::string>& warnings) {
  std::map<std::string, std::vector<double>> unknown;
  input.values = encoded_rows(input.values, trained_on.columns, &unknown);
  input.measure();
  for (const auto& [column, codes] : unknown) {
    warnings.push_back(
        fmt::format("in {} rows, column '{}' has a category that the training rows lacked, such as "
                    "'{}', which counts as none",
                    codes.size(), column, read.table_form.categories.at(column).at(codes.front())));
  }
}

Split read_inputs(const TrainedModel& trained, const std::string& name,
                  const std::optional<std::string>& split, std::vector<std::string>& warnings) {
  const Task& task = *trained.task;
  const auto& known = task.data.train.inputs;
  ReadOptions options = read_options(trained.settings);
  options.most_bytes = available_memory();
  options.lone_array_is_input = !task.data.is_text();
  options.columns.features = task.data.feature_names;
  if (const auto& columns = task.data.columns; !columns.empty()) {
    options.columns.features.resize(columns.size());
    std::ranges::transform(columns, options.columns.features.begin(), &TableColumn::name);
  }
  if (!trained.settings.has("data.shape") && !trained.settings.has("data.downscale"))
    options.trained_shape = known.front().shape();
  options.columns.unlabelled = true;
  options.columns.earlier = task.data.table_form;
  const auto refuse_table = [&] {
    if (task.data.kind == Dataset::Kind::table) return;
    throw InputError("{} is a table, and the model knows no column names: save it as .npy", name);
  };
  if (format_of(name) != ".gz" && is_table_file(name)) refuse_table();
  Dataset all = read_dataset(locate_dataset(name), options);
  if (all.kind == Dataset::Kind::table) refuse_table();
  Dataset data{.kind = all.kind, .train = {.inputs = chosen_split(all, name, split).inputs}};
  auto& inputs = data.train.inputs;
  if (all.is_text() && all.kind != task.data.kind) {
    throw InputError(
        "{0} is read as {1}, and the model was not trained on {1}: give a file like its data", name,
        all.kind == Dataset::Kind::bytes ? "text" : "tokens");
  }
  if (inputs.size() != known.size() || (known.size() > 1 && names_of(inputs) != names_of(known))) {
    throw InputError("{} has the inputs [{}], and the model takes [{}]: save them as x.NAME", name,
                     fmt::join(names_of(inputs), ", "), fmt::join(names_of(known), ", "));
  }
  if (all.kind == Dataset::Kind::table) encode_as_trained(inputs.front(), all, task.data, warnings);
  shape_data(data, trained.settings);
  // Bare images are what the model is to enlarge, and not a set to score it on.
  if (trained.settings.has("data.downscale") && !all.undivided) {
    downscale(data, trained.settings.integer("data.downscale"),
              task.data.train.targets.front().holds_bytes());
  }
  if (all.holds_images && inputs.front().holds_bytes() && trained.settings.has("data.downscale")) {
    inputs.front().values = inputs.front().values.div(255);
    inputs.front().measure();
  }
  const bool any_size = task.data.is_text() || trained.settings.has("data.downscale") ||
                        std::ranges::any_of(task.data.train.targets, [](const Array& target) {
                          return target.shape().size() >= 2;
                        });
  for (std::size_t i = 0; i < inputs.size(); ++i) treat_as(inputs[i], known[i], any_size);
  return {.inputs = inputs};
}

std::string name_of(const Task& task, const std::vector<ModelOutput>& outputs, std::size_t index) {
  const auto head = std::ranges::find(task.heads, index, &OutputHead::output);
  if (head != task.heads.end()) return head->name;
  return outputs[index].name.empty() ? "y" : outputs[index].name;
}

std::vector<NamedTensor> room_for(const std::vector<NamedTensor>& batch, std::int64_t rows) {
  double bytes = 0;
  std::vector<NamedTensor> all;
  for (const auto& [name, tensor] : batch) {
    // Writing makes one more copy.
    bytes += 2 * 4 * static_cast<double>(rows) * static_cast<double>(tensor[0].numel());
    if (bytes > available_memory()) {
      throw InputError(
          "the outputs for {} examples need {} of memory: predict part of the data at a time", rows,
          bytes_text(bytes));
    }
    Shape shape = tensor.sizes().vec();
    shape.front() = rows;
    all.push_back({.name = name, .tensor = at::empty(shape, at::kFloat)});
  }
  return all;
}

std::string npy_bytes(const Tensor& tensor) {
  return write_npy_header({.shape = tensor.sizes().vec()})
      .append(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
}

/// The class that each row's scores stand for, if they are of one example's class.
std::vector<std::string> predicted_classes(const NamedTensor& output, const Task& task) {
  const auto head = std::ranges::find(task.heads, output.name, &OutputHead::name);
  if (head == task.heads.end() || !head->classifies()) return {};
  const Tensor scores = output.tensor.reshape({output.tensor.size(0), -1});
  const bool binary = head->loss == Loss::binary_cross_entropy;
  if (binary ? scores.size(1) != 1 : output.tensor.dim() != 2) return {};
  const Tensor best = binary ? scores.gt(0).to(at::kLong) : scores.argmax(1);
  const auto& words = task.data.train.targets[head->target].words;
  std::vector<std::string> classes;
  for (const std::int64_t number :
       std::span(best.const_data_ptr<std::int64_t>(), static_cast<std::size_t>(best.numel()))) {
    classes.push_back(number < std::ssize(words) ? csv_cell(words[static_cast<std::size_t>(number)])
                                                 : std::to_string(number));
  }
  return classes;
}

/// For each row, the set that the run put it in, if the run divided this very file.
std::vector<std::string> sets_of_rows(const Dataset& trained_on, const std::string& data) {
  std::error_code ignored;
  if (!trained_on.undivided || trained_on.is_text() ||
      !fs::equivalent(trained_on.files.front(), data, ignored)) {
    return {};
  }
  std::vector<std::string> sets(static_cast<std::size_t>(trained_on.train.inputs.front().rows()),
                                "unused");
  const auto mark = [&](const Split& split, const char* name) {
    if (split.empty()) return;
    for (const std::int64_t row : split.rows_of(consecutive(0, split.size()))) {
      sets[static_cast<std::size_t>(row)] = name;
    }
  };
  mark(trained_on.train, "train");
  mark(trained_on.validation, "val");
  mark(trained_on.test, "test");
  return sets;
}

std::string csv_text(const std::vector<NamedTensor>& outputs, const Task& task,
                     const std::string& data) {
  std::vector<std::string> lines(static_cast<std::size_t>(outputs.front().tensor.size(0)) + 1);
  const auto add = [&](std::size_t line, const std::string& cell) {
    lines[line] += lines[line].empty() ? cell : ',' + cell;
  };
  for (const NamedTensor& output : outputs) {
    const auto classes = predicted_classes(output, task);
    if (!classes.empty()) add(0, csv_cell(output.name + "_class"));
    const auto width = static_cast<std::size_t>(output.tensor[0].numel());
    const auto head = std::ranges::find(task.heads, output.name, &OutputHead::name);
    const auto words =
        classes.empty() ? std::vector<std::string>() : task.data.train.targets[head->target].words;
    for (std::size_t column = 0; column < width; ++column) {
      const std::string label = width == words.size() ? words[column] : std::to_string(column);
      add(0, csv_cell(width == 1 ? output.name : output.name + '_' + label));
    }
    for (std::size_t row = 0; row + 1 < lines.size(); ++row) {
      if (!classes.empty()) add(row + 1, classes[row]);
      const std::span values(output.tensor.const_data_ptr<float>() + row * width, width);
      add(row + 1, fmt::format("{}", fmt::join(values, ",")));
    }
  }
  if (const auto sets = sets_of_rows(task.data, data); sets.size() + 1 == lines.size()) {
    add(0, "split");
    for (std::size_t row = 0; row < sets.size(); ++row) add(row + 1, sets[row]);
  }
  return fmt::format("{}\n", fmt::join(lines, "\n"));
}

}  // namespace

std::vector<NamedTensor> predict(const TrainedModel& trained, const std::string& data,
                                 const std::optional<std::string>& split,
                                 std::vector<std::string>& warnings) {
  const Task& task = *trained.task;
  if (!task.predicting) {
    throw InputError("forward() of {} needs the targets: move its loss into a method called loss",
                     task.name);
  }
  const Split examples = read_inputs(trained, data, split, warnings);
  const Model model(trained.task, {});
  std::vector<NamedTensor> all;
  for (std::int64_t first = 0; first < examples.size(); first += task.evaluation_batch()) {
    const std::int64_t count = std::min(task.evaluation_batch(), examples.size() - first);
    std::vector<ModelOutput> outputs;
    try {
      outputs =
          model.predict(trained.state, task.batch(examples, consecutive(first, first + count)),
                        static_cast<std::uint64_t>(first));
    } catch (const ModelError& error) {
      throw InputError(
          "{} fails on rows {} to {} of {}: {}; give data like those it was trained on", task.name,
          first, first + count - 1, data, error.what());
    }
    std::vector<NamedTensor> batch;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& tensor = outputs[i].tensor;
      if (!tensor.defined() || tensor.dim() == 0 || tensor.size(0) != count) continue;
      const std::string name = name_of(task, outputs, i);
      if (first == 0 || std::ranges::count(all, name, &NamedTensor::name) > 0) {
        batch.push_back({.name = name, .tensor = tensor});
      }
    }
    if (first == 0) all = room_for(batch, examples.size());
    if (batch.empty() || batch.size() != all.size()) {
      throw InputError("{} returns no row for each example: put the batch first in its outputs",
                       task.name);
    }
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i].tensor.narrow(0, first, count).copy_(batch[i].tensor);
  }
  return all;
}

void check_prediction_format(const fs::path& path) {
  if (const std::string format = format_of(path);
      format != ".npy" && format != ".npz" && format != ".csv") {
    throw InputError("--out {} names no format: end it in .npy, .npz or .csv", path.string());
  }
}

void write_predictions(const fs::path& path, const std::vector<NamedTensor>& outputs,
                       const Task& task, const std::string& data) {
  const std::string format = format_of(path);
  if (format == ".npz") {
    std::map<std::string, std::string> members;
    for (const auto& [name, tensor] : outputs) members[name + ".npy"] = npy_bytes(tensor);
    write_zip(path, members);
    return;
  }
  if (format == ".npy" && outputs.size() > 1) {
    throw InputError("{} has {} outputs, and .npy holds one: end --out in .npz or .csv", task.name,
                     outputs.size());
  }
  const std::string bytes =
      format == ".npy" ? npy_bytes(outputs.front().tensor) : csv_text(outputs, task, data);
  write_atomically(path, bytes);
}

}  // namespace parasol
