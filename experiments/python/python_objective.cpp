#include "experiments/python/python_objective.hpp"

#include <mutex>
#include <numeric>

#include "experiments/models/grouped_objective.hpp"
#include "experiments/python/compiled_step.hpp"
#include "optimizers/random.hpp"

namespace parasol::python {
namespace {

ObjectiveInfo info_of(const py::object& facts) {
  ObjectiveInfo info;
  const auto read = [&]<class Field>(const char* name, Field& field) {
    field = facts.attr(name).cast<Field>();
  };
  read("parameters", info.parameters);
  read("examples", info.examples);
  read("target_metric", info.target_metric);
  read("shapes", info.shapes);
  read("names", info.names);
  read("embeddings", info.embeddings);
  read("tokens_per_example", info.tokens_per_example);
  read("evaluation_passes", info.evaluation_passes);
  read("operations_per_pass", info.operations_per_pass);
  read("needs_two_examples", info.needs_two_examples);
  read("bytes_per_example", info.bytes_per_example);
  read("evaluation_batch", info.evaluation_batch);
  read("test_labels", info.test_labels);
  read("validation_labels", info.validation_labels);
  for (const py::handle column : facts.attr("columns")) {
    const bool higher = column.attr("higher_is_better").cast<bool>();
    info.metrics.push_back({.name = column.attr("name").cast<std::string>(),
                            .description = column.attr("description").cast<std::string>(),
                            .better = higher ? Metric::Better::higher : Metric::Better::lower,
                            .may_be_undefined = column.attr("is_users").cast<bool>()});
  }
  info.higher_is_better = info.metrics.at(info.target_metric).better == Metric::Better::higher;
  // Eager code may leave any weight out of any step.
  info.maybe_unused.resize(info.shapes.size());
  std::iota(info.maybe_unused.begin(), info.maybe_unused.end(), 0);
  info.marks_unused = true;
  info.starts_slowly = true;
  info.flips_labels = true;
  return info;
}

class PythonObjective final : public GroupedObjective {
 public:
  PythonObjective(const py::object& objective, std::int64_t seed)
      : objective_(share(objective)), seed_(seed), info_(info_of(objective.attr("info"))) {}

  const ObjectiveInfo& info() const override { return info_; }
  Tensor initial_weights() const override { return tensor("initial_weights"); }
  Tensor initial_buffers() const override { return tensor("initial_buffers"); }
  std::vector<std::int64_t> labels_of(const std::string& set) const override {
    return call<std::vector<std::int64_t>>("labels_of", /*before_start=*/true, set);
  }
  std::vector<std::int64_t> clients_of(const std::string& set) const override {
    return call<std::vector<std::int64_t>>("clients_of", /*before_start=*/true, set);
  }
  GroupMetric group_metric() const override {
    const auto [name, higher, by_example] =
        call<std::tuple<std::string, bool, bool>>("group_metric", /*before_start=*/true);
    return {.name = name, .higher_is_better = higher, .is_known_by_example = by_example};
  }
  Description describe(const Batch& /*batch*/) const override {
    return call<Description>("describe", /*before_start=*/true);
  }
  Description attributes() const override {
    return call<Description>("attributes", /*before_start=*/true);
  }
  std::vector<std::string> timing_warnings() const override {
    return call<std::vector<std::string>>("timing_warnings", /*before_start=*/false);
  }
  void prepare_for(c10::Device /*gpu*/) const override {
    locked([&] { objective_->attr("prepare_for_gpu")(); });
  }

  Score gradient(const Tensor& weights, const Batch& batch, Tensor& gradient) const override {
    const CompiledStep* step = compiled_step(batch);
    if (const auto tensors = step != nullptr ? step->gather(batch.examples) : std::nullopt) {
      const auto score =
          step->run(weights, batch.buffers, *tensors, key(batch, Purpose::dropout), gradient);
      if (score) return *score;
    }
    return locked([&] {
      const py::tuple result = objective_->attr("gradient")(
          to_python(weights), to_python(batch.buffers), batch.examples,
          key(batch, Purpose::augmentation), key(batch, Purpose::dropout), to_python(gradient),
          batch.flip_labels);
      Score score = Score::of(from_python(result[0]));
      score.labels = result[1].cast<double>();
      return score;
    });
  }

  Pieces gradient_in_pieces(const Tensor& weights, const Batch& batch) const override {
    const CompiledStep* step = compiled_step(batch);
    if (step == nullptr || !step->uses_all_tensors()) return {};
    const auto tensors = step->gather(batch.examples);
    if (!tensors) return {};
    return step->run_in_pieces(weights, batch.buffers, *tensors, key(batch, Purpose::dropout));
  }

  ModelState calibrated(ModelState model) const override {
    if (!model.buffers.defined()) model.buffers = initial_buffers();
    if (!model.buffers.defined()) return model;
    const Tensor running = model.buffers;
    const auto fitted = [&](const Tensor& weights) {
      return locked([&] {
        return from_python(objective_->attr("calibrated")(to_python(weights), to_python(running)));
      });
    };
    model.buffers = fitted(model.weights);
    model.member_buffers.clear();
    for (const Tensor& member : model.members) model.member_buffers.push_back(fitted(member));
    return model;
  }

  std::vector<double> evaluate(const Tensor& weights) const override {
    return evaluate_model({.weights = weights, .buffers = initial_buffers()});
  }

  GroupedValues evaluate_groups(const ModelState& model, const Groups& groups) const override {
    return locked([&] {
      py::list members;
      for (std::size_t i = 0; i < model.members.size(); ++i) {
        const Tensor& own = model.member_buffers.empty() ? model.buffers : model.member_buffers[i];
        members.append(py::make_tuple(to_python(model.members[i]), to_python(own)));
      }
      if (members.empty())
        members.append(py::make_tuple(to_python(model.weights), to_python(model.buffers)));
      const py::dict by_set;
      for (const auto& [set, of_examples] : groups) by_set[set.c_str()] = to_python(of_examples);
      const py::tuple both = objective_->attr("evaluate")(members, by_set);
      GroupedValues result{.values = both[0].cast<std::vector<double>>()};
      for (const auto& [set, sums] : both[1].cast<py::dict>())
        result.sums[set.cast<std::string>()] = from_python(sums);
      return result;
    });
  }

 private:
  std::uint64_t key(const Batch& batch, Purpose purpose) const {
    return RandomStream(seed_, batch.worker, purpose).bits(batch.step);
  }

  /// Null if this batch must go through Python.
  const CompiledStep* compiled_step(const Batch& batch) const {
    std::call_once(loading_, [&] {
      compiled_ = call<std::shared_ptr<CompiledStep>>("load_compiled_step", /*before_start=*/false);
    });
    return batch.flip_labels ? nullptr : compiled_.get();
  }

  template <class Result, class... Arguments>
  Result call(const char* method, bool before_start, const Arguments&... arguments) const {
    return locked([&] { return objective_->attr(method)(arguments...).template cast<Result>(); },
                  before_start);
  }

  Tensor tensor(const char* method) const {
    return locked([&] { return from_python(objective_->attr(method)()); });
  }

  Shared objective_;
  std::int64_t seed_;
  ObjectiveInfo info_;
  mutable std::once_flag loading_;
  /// Null for an eager task.
  mutable std::shared_ptr<const CompiledStep> compiled_;
};

}  // namespace

std::shared_ptr<const Objective> wrap_objective(const py::object& objective, std::int64_t seed) {
  return std::make_shared<PythonObjective>(objective, seed);
}

}  // namespace parasol::python
