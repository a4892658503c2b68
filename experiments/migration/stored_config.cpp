#include "experiments/migration/stored_config.hpp"

#include "experiments/config/toml_settings.hpp"
#include "experiments/migration/format_1.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

RawConfig stored_config(const RunReader& run, const RawConfig& moved) {
  if (run.has_attribute("spec")) {
    throw InputError(
        "{} was made from objects, which its settings cannot rebuild: use the program "
        "that made it",
        run.path().string());
  }
  RawConfig config = parse_toml(run.text("config"), run.path().string());
  if (moved.contains("data.name")) config["data.name"] = moved.at("data.name");
  return planned_config(std::move(config), static_cast<int>(run.number("format_version")), run);
}

RawConfig planned_config(RawConfig config, int format, const RunReader& other) {
  if (format == 1) {
    format_1::migrate_training(config);
    format_1::migrate_data(other, config);
    format_1::migrate_model(other, config);
  }
  return config;
}

}  // namespace parasol
