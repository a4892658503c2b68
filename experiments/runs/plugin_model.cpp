#include "experiments/runs/plugin_model.hpp"

#include "data/datasets/hashing.hpp"
#include "experiments/config/model_settings.hpp"
#include "experiments/plugins/library.hpp"
#include "experiments/plugins/loader.hpp"
#include "experiments/runs/experiment.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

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
  check_complete(*objective, name);
  if (objective->info().examples < 1)
    throw InputError("model {} is incomplete: give its info() examples", name);
  return objective;
}

}  // namespace parasol
