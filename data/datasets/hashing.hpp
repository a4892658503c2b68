#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "optimizers/tensor.hpp"

namespace parasol {

/// A hash of contiguous tensors' shapes, types and elements, as 16 hexadecimal digits.
std::string hash_tensors(std::initializer_list<Tensor> tensors);

/// It differs from hash_bytes(), and must stay so: a resume compares it with a stored run's.
std::string hash_text(const std::string& text);

std::string hash_bytes(std::string_view bytes);

}  // namespace parasol
