#include "experiments/runs/model_source.hpp"

#include "experiments/models/mlp.hpp"
#include "experiments/runs/data_source.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// So that a resume finds it from any folder.
std::string absolute_path(const std::filesystem::path& path) {
  return std::filesystem::canonical(path).string();
}

}  // namespace

std::shared_ptr<const Objective> load_model(Experiment& experiment, Inputs& inputs) {
  Settings& settings = experiment.settings;
  const std::int64_t seed = settings.integer("seed");
  if (settings.real_or("target", 0) > 1) {
    throw InputError("target cannot be {}: give a test accuracy from 0 to 1",
                     settings.real("target"));
  }
  for (const auto& entry :
       std::filesystem::directory_iterator(locate_dataset(settings.text("data.name")))) {
    if (entry.path().filename().string().find("idx") != std::string::npos) {
      experiment.files["data.name"].push_back(entry.path());
    }
  }
  const std::string name = settings.text("data.name");
  const auto& [data, hash] =
      inputs.data(locate_dataset(name), settings.real_or("data.validation", 0));
  settings.set("data.name", is_named_dataset(name) ? lowercase(name) : absolute_path(name));
  const std::string& model = settings.text("model.name");
  experiment.hashes["data_hash"] = hash;
  experiment.hashes["model_hash"] =
      hash_text(fmt::format("{} from {} to {}", model, data->train.features(), data->classes));
  return std::make_shared<Mlp>(parse_mlp(model), data, seed, settings.flag("eval-train"));
}

BatchPlan make_batch_plan(const Settings& settings, const Objective& objective) {
  const std::int64_t examples = objective.info().examples;
  BatchPlan plan{.examples = examples,
                 .workers = static_cast<int>(settings.integer("workers")),
                 .seed = settings.integer("seed")};
  if (examples == 0) return plan;
  static const std::map<std::string, Partition> partitions{
      {"iid", Partition::iid}, {"contiguous", Partition::contiguous}, {"none", Partition::none}};
  plan.batch_size = settings.integer("batch-size");
  plan.partition = partitions.at(settings.text("data.partition"));
  if (plan.workers > examples) {
    throw InputError("{} workers cannot share {} training examples: use at most {} workers",
                     plan.workers, examples, examples);
  }
  if (settings.has("data.shares")) {
    const auto& shares = settings.reals("data.shares");
    if (std::ssize(shares) != plan.workers) {
      throw InputError("data.shares has {} numbers for {} workers: give one for each",
                       shares.size(), plan.workers);
    }
    plan.set_shares(shares);
  }
  for (int worker = 0; worker < plan.workers; ++worker) {
    if (plan.quota(worker, 1) == 0) {
      throw InputError("worker {} gets no example: raise its number in data.shares", worker);
    }
    if (plan.quota(worker, settings.real_or("epochs", never)) == 0) {
      throw InputError("with epochs {}, worker {} gets no sample: raise epochs",
                       settings.real("epochs"), worker);
    }
  }
  return plan;
}

}  // namespace parasol
