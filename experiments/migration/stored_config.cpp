#include "experiments/migration/stored_config.hpp"

#include "experiments/config/toml_settings.hpp"
#include "experiments/migration/format_1.hpp"

namespace parasol {

Given stored_config(const RunReader& run, const Given& moved) {
  Given config = parse_toml(run.text("config"), run.path().string());
  if (moved.contains("data.name")) config["data.name"] = moved.at("data.name");
  return planned_config(std::move(config), static_cast<int>(run.number("format_version")), run);
}

Given planned_config(Given config, int format, const RunReader& other) {
  if (format == 1) {
    format_1::migrate_training(config);
    format_1::migrate_data(other, config);
    format_1::migrate_model(other, config);
  }
  return config;
}

}  // namespace parasol
