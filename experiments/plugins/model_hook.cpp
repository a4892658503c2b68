#include "experiments/plugins/model_hook.hpp"

#include "experiments/config/model_settings.hpp"
#include "experiments/plugins/library.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/runs/experiment.hpp"
#include "experiments/runs/provenance.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr const char* no_data = "none";

}  // namespace

bool resolve_plugin_model(Resolver& resolver) {
  const auto given = resolver.peek("model.name");
  if (!given || plugin_model(to_text(*given)) == nullptr) return false;
  if (std::error_code ignored; std::filesystem::is_regular_file(to_text(*given), ignored)) {
    throw InputError(
        "model {0} is both a plug-in's and a file: write ./{0} for the file, or rename one",
        to_text(*given));
  }
  Settings& settings = resolver.settings();
  resolver.take_all({"model.name", "data.partition", "batch-size"});
  settings.set("model.name", lowercase(trimmed(settings.text("model.name"))));
  resolver.take_or("data.name", no_data);
  const std::string& partition = settings.text("data.partition");
  if (partition == "iid" || partition == "contiguous") {
    resolver.take("data.shares");
  } else if (partition != "none") {
    throw InputError("a plug-in's model keeps its labels to itself: choose data.partition iid");
  }
  resolver.refuse({"data.shares"}, "under data.partition none");
  for (const Setting& setting : model_group().settings) {
    resolver.refuse({setting.name, "eval-train"}, "on a plug-in's model");
  }
  return true;
}

std::shared_ptr<const Objective> load_plugin_model(Experiment& experiment) {
  Settings& settings = experiment.settings;
  const std::string& name = settings.text("model.name");
  const auto& [model, hash] = *plugin_model(name);
  ModelRequest request{.argument = name.substr(std::min(name.size(), model.name.size() + 1)),
                       .data = "",
                       .seed = settings.integer("seed")};
  std::string data;
  if (settings.text("data.name") != no_data) {
    request.data = std::filesystem::absolute(settings.text("data.name")).string();
    data = contents_of(request.data, "give --data the one file that this model reads");
    settings.set("data.name", request.data);
    experiment.files["data.name"] = {request.data};
  }
  experiment.hashes["data_hash"] = hash_text(data);
  experiment.hashes["model_hash"] = hash_text(name + hash);

  std::shared_ptr<const Objective> objective = model.make(request);
  const ObjectiveInfo& info = objective->info();
  const Tensor weights = objective->initial_weights();
  if (info.examples < 1 || info.target_metric >= info.metrics.size() || weights.dim() != 1 ||
      weights.numel() != info.parameters) {
    throw InputError(
        "model {} is incomplete: give its info() examples, a metric, and as many parameters as it "
        "has flat weights",
        name);
  }
  return objective;
}

}  // namespace parasol
