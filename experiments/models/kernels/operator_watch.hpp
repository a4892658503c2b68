#pragma once

#include <functional>
#include <string_view>

#include <ATen/core/ivalue.h>

namespace parasol {

/// A call of one of libtorch's operators, such as "aten::linear", that is about to run.
struct OperatorCall {
  std::string_view name;
  c10::ArrayRef<const c10::IValue> arguments;
};

/// Returns true if the operators that this one calls are of no interest.
using OperatorWatch = std::function<bool(const OperatorCall&)>;

/// Shows `watch` the operators that `work` runs on this thread, however the model was written.
void watch_operators(const OperatorWatch& watch, const std::function<void()>& work);

}  // namespace parasol
