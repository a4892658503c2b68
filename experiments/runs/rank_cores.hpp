#pragma once

#include <string>

namespace parasol {

/// This process's share of the cores that its launcher has for `ranks` on this machine, cut to
/// those that it is bound to. The launcher is the nearest ancestor without the variable `marker`.
int cores_of_rank(const std::string& marker, int ranks);

}  // namespace parasol
