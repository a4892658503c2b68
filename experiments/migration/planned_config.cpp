#include "experiments/migration/planned_config.hpp"

#include "experiments/migration/format_1.hpp"

namespace parasol {

Given planned_config(Given config, int format, const RunReader& other) {
  if (format == 1) {
    format_1::migrate_training(config);
    format_1::migrate_data(other, config);
    format_1::migrate_model(other, config);
  }
  return config;
}

}  // namespace parasol
