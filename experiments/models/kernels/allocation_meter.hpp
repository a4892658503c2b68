#pragma once

#include <functional>

namespace parasol {

/// Of the tensors that `work` makes on this thread and leaves alive. It stands in for libtorch's
/// allocator meanwhile, so a second call waits for it.
double bytes_kept_by(const std::function<void()>& work);

}  // namespace parasol
