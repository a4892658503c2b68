#include "experiments/migration/stored_config.hpp"

#include "experiments/config/toml_settings.hpp"
#include "experiments/migration/format_1.hpp"

namespace parasol {

Given stored_config(const RunReader& run, const Given& moved) {
  Given config = parse_toml(run.text("config"), run.path().string());
  if (moved.contains("data.name")) config["data.name"] = moved.at("data.name");
  if (run.number("format_version") == 1) {
    format_1::migrate_training(config);
    format_1::migrate_data(run, config);
    format_1::migrate_model(run, config);
  }
  return config;
}

}  // namespace parasol
