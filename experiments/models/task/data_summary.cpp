#include "experiments/models/task/data_summary.hpp"

#include <cmath>
#include <map>

#include <ATen/ops/empty.h>
#include <ATen/ops/tensor.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "experiments/models/task/task_building.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, low, high, whole)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TableColumn, name, categories, mean, missing)

namespace {

constexpr std::int64_t made_up_rows = 8;
constexpr std::array kind_names{"arrays", "table", "bytes", "tokens"};

std::vector<double> elements_of(const Tensor& tensor) {
  const Tensor flat = tensor.contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

nlohmann::json summary_of(const std::vector<Array*>& in_all_sets) {
  const Array& array = *in_all_sets.front();
  nlohmann::json summary{{"name", array.name},
                         {"type", c10::toString(array.values.scalar_type())},
                         {"shape", array.shape()},
                         {"words", array.words},
                         {"extent", extent_of(in_all_sets)}};
  if (array.mean.defined()) {
    summary["standardised"] = {{"shape", array.mean.sizes().vec()},
                               {"mean", elements_of(array.mean)},
                               {"deviation", elements_of(array.deviation)}};
  }
  return summary;
}

at::ScalarType type_called(const std::string& name) {
  for (int number = 0; number < static_cast<int>(at::ScalarType::Undefined); ++number) {
    if (const auto type = static_cast<at::ScalarType>(number); name == c10::toString(type))
      return type;
  }
  throw InputError("it names the unknown type {}", name);
}

Array made_up_array(const nlohmann::json& summary) {
  Array array{.name = summary.at("name"),
              .origin = "the training data",
              .values = {},
              .words = summary.at("words"),
              .extent = summary.at("extent")};
  auto shape = summary.at("shape").get<Shape>();
  shape.insert(shape.begin(), made_up_rows);
  const Tensor values = at::empty(shape, at::kDouble);
  const auto [low, high, whole] = array.extent;
  const RandomStream random(0, 0, Purpose::evaluation_subset);
  auto* elements = values.data_ptr<double>();
  for (std::int64_t i = 0; i < values.numel(); ++i) {
    // Between a negative padding and 0 there are no labels.
    const double value =
        i == 0 ? high
               : std::lerp(whole && high >= 0 ? std::max(low, 0.0) : low, high, random.uniform(i));
    elements[i] = whole ? std::round(value) : value;
  }
  array.values = values.to(type_called(summary.at("type")));
  return array;
}

Dataset made_up_data(const nlohmann::json& summary) {
  Dataset data{.kind = static_cast<Dataset::Kind>(
                   std::ranges::find(kind_names, summary.at("kind").get<std::string>()) -
                   kind_names.begin()),
               .holds_images = summary.at("images"),
               .feature_names = summary.at("features"),
               .columns = summary.at("columns")};
  for (const auto& input : summary.at("inputs")) data.train.inputs.push_back(made_up_array(input));
  for (const auto& target : summary.at("targets"))
    data.train.targets.push_back(made_up_array(target));
  data.test = data.train;
  TableForm& form =
      data.table_form = {.columns = summary.at("width"), .has_header = summary.at("header")};
  if (summary.contains("decimal"))
    form.decimal = summary["decimal"] == "comma" ? DecimalMark::comma : DecimalMark::point;
  for (const TableColumn& column : data.columns) {
    for (const std::string& word : column.categories)
      form.categories[column.name][category_code(word)] = word;
  }
  return data;
}

/// Does nothing for an empty one.
template <class Use>
void with_summary(const std::string& summary, Use use) {
  try {
    if (!summary.empty()) use(nlohmann::json::parse(summary));
  } catch (const nlohmann::json::exception&) {
    throw InputError("the run's summary of its data is damaged: use the original file");
  }
}

}  // namespace

std::vector<TableColumn> columns_in_summary(const std::string& summary) {
  std::vector<TableColumn> columns;
  with_summary(summary,
               [&](const nlohmann::json& parsed) { parsed.at("columns").get_to(columns); });
  return columns;
}

void adopt_classes(Dataset& data, const std::string& summary) {
  with_summary(summary, [&](const nlohmann::json& parsed) {
    const nlohmann::json& targets = parsed.at("targets");
    for (std::size_t i = 0; i < std::min(targets.size(), data.train.targets.size()); ++i) {
      const auto known = targets[i].at("words").get<std::vector<std::string>>();
      std::map<std::string_view, std::int64_t> places;
      for (const std::string& word : known) places.emplace(word, std::ssize(places));
      const auto& own = data.train.targets[i].words;
      std::vector<std::int64_t> numbers;
      for (const std::string& word : own) {
        if (places.contains(word)) numbers.push_back(places[word]);
      }
      if (own.empty() || own == known || numbers.size() < own.size()) continue;
      for (Array* labels : data.target(i)) {
        labels->values = at::tensor(numbers).take(labels->values.to(at::kLong));
        labels->words = known;
        labels->measure();
      }
    }
  });
}

void adopt_statistics(Task& task, const std::string& summary) {
  with_summary(summary, [&](const nlohmann::json& parsed) {
    const nlohmann::json& inputs = parsed.at("inputs");
    for (std::size_t i = 0; i < std::min(inputs.size(), task.data.train.inputs.size()); ++i) {
      const Tensor own = task.data.train.inputs[i].mean;
      if (!own.defined() || !inputs[i].contains("standardised")) continue;
      const nlohmann::json& stored = inputs[i]["standardised"];
      if (stored.at("shape").get<Shape>() != own.sizes()) continue;
      const auto tensor = [&](const char* name) {
        return at::tensor(stored.at(name).get<std::vector<double>>(), at::kDouble)
            .view(own.sizes());
      };
      auto arrays = task.data.input(i);
      arrays.push_back(&task.evaluated_training_set.inputs.at(i));
      for (Array* array : arrays) {
        array->mean = tensor("mean");
        array->deviation = tensor("deviation");
      }
    }
  });
}

std::string summarise_data(const Task& task) {
  Dataset data = task.data;
  nlohmann::json summary{{"kind", kind_names.at(static_cast<std::size_t>(data.kind))},
                         {"images", data.holds_images},
                         {"features", data.feature_names},
                         {"columns", data.columns},
                         {"width", data.table_form.columns},
                         {"header", data.table_form.has_header},
                         {"inputs", nlohmann::json::array()},
                         {"targets", nlohmann::json::array()}};
  if (const auto mark = data.table_form.decimal)
    summary["decimal"] = *mark == DecimalMark::comma ? "comma" : "point";
  for (std::size_t i = 0; i < data.train.inputs.size(); ++i)
    summary["inputs"].push_back(summary_of(data.input(i)));
  for (std::size_t i = 0; i < data.train.targets.size(); ++i)
    summary["targets"].push_back(summary_of(data.target(i)));
  std::vector<std::string> losses;
  losses.reserve(task.heads.size());
  for (const OutputHead& head : task.heads) losses.push_back(head.name + '=' + head.loss_name());
  summary["loss"] = task.own_loss ? "model" : fmt::format("{}", fmt::join(losses, ","));
  return summary.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

Task task_from_summary(const std::string& summary, Settings settings, const ModelFile* file,
                       double most_bytes) {
  Dataset data;
  with_summary(summary, [&](const nlohmann::json& parsed) {
    data = made_up_data(parsed);
    // Made-up labels would suggest another.
    settings.set("loss", parsed.at("loss").get<std::string>());
  });
  Task task = build_task(settings, std::move(data), file, most_bytes);
  adopt_statistics(task, summary);
  return task;
}

}  // namespace parasol
