#include "experiments/migration/format_1.hpp"
#include "experiments/models/builtin/built_in.hpp"

namespace parasol::format_1 {

void migrate_model(const RunReader& /*run*/, RawConfig& config) {
  const auto name = config.find("model.name");
  if (name == config.end()) return;
  // A file's path is stored whole. Any other name is a plug-in's, which takes none of these.
  const bool from_file = name->second.starts_with('/');
  if (!from_file && !is_built_in(name->second)) return;
  config["loss-count"] = "rows";
  if (from_file || BuiltIn(name->second).family == "resnet20") {
    config["model.statistics"] = "running";
  }
  if (!from_file) return;
  config["model.unused"] = "zero";
  config["model.lenient"] = "true";
}

}  // namespace parasol::format_1
