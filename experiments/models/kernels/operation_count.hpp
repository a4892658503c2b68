#pragma once

#include <functional>

namespace parasol {

/// About how many multiply-adds the products, convolutions, recurrent layers and attention in
/// `work` take. It goes by shapes alone, so every machine finds the same.
double count_operations(const std::function<void()>& work);

}  // namespace parasol
