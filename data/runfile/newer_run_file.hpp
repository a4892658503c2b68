#pragma once

#include "optimizers/input_error.hpp"

namespace parasol {

/// A run file that a later version wrote. Nobody should be told that it is damaged.
class NewerRunFile : public InputError {
 public:
  using InputError::InputError;
};

}  // namespace parasol
