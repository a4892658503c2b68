#include "experiments/migration/format_1.hpp"

namespace parasol::format_1 {

void migrate_training(Given& /*config*/) {}

}  // namespace parasol::format_1
