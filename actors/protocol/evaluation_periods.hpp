#pragma once

#include <cmath>

namespace parasol {

/// How many evaluations `eval-seconds` has made due by `time`. The allowance keeps 0.3 s from
/// counting as short of three times 0.1 s.
inline double evaluation_periods(double time, double seconds) {
  return std::floor(time / seconds + 1e-9);
}

}  // namespace parasol
