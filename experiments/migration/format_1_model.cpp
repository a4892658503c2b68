#include "experiments/migration/format_1.hpp"

namespace parasol::format_1 {

void migrate_model(const RunReader& /*run*/, Given& /*config*/) {}

}  // namespace parasol::format_1
