#pragma once

#include "optimizers/settings/setting.hpp"

namespace parasol {

/// For rules whose mean gradient stands for that of one large batch. A batch's loss is a mean over
/// the labels that count, so only weighing by those gives the large batch's gradient.
inline Setting weigh_setting() {
  return Setting::text("weigh", "a gradient counts by its batch's counted labels, or by its rows")
      .one_of({"labels", "rows"})
      .by_default("labels");
}

}  // namespace parasol
