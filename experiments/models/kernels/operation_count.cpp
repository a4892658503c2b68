#include "experiments/models/kernels/operation_count.hpp"

#include <algorithm>

#include "experiments/models/kernels/operator_watch.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {
namespace {

using Arguments = c10::ArrayRef<const c10::IValue>;

double size_of(const Tensor& tensor) { return static_cast<double>(tensor.numel()); }

double extent(const Tensor& tensor, std::int64_t axis) {
  return tensor.dim() < 2 ? 1 : static_cast<double>(std::max<std::int64_t>(tensor.size(axis), 1));
}

/// Either factor may be broadcast over the other's batch.
double of_product(const c10::IValue& first, const c10::IValue& second) {
  const Tensor& left = first.toTensor();
  const Tensor& right = second.toTensor();
  return std::max(size_of(left) * extent(right, -1), size_of(right) * extent(left, -2));
}

/// Each weight is used once for each place in the output, or if transposed, in the input.
double of_convolution(Arguments arguments) {
  const Tensor& input = arguments[0].toTensor();
  const Tensor& weight = arguments[1].toTensor();
  double places = extent(input, 0);
  for (std::int64_t axis = 2; axis < weight.dim(); ++axis) {
    const auto along = [&](std::size_t argument) {
      const auto values = arguments[argument].toIntVector();
      return values.at(std::min(static_cast<std::size_t>(axis - 2), values.size() - 1));
    };
    const std::int64_t room = input.size(axis) + 2 * along(4) - along(5) * (weight.size(axis) - 1);
    places *=
        static_cast<double>(arguments[6].toBool() ? input.size(axis) : (room - 1) / along(3) + 1);
  }
  return places * size_of(weight);
}

double of_recurrence(Arguments arguments) {
  // A packed sequence has its batch sizes before the state.
  const c10::IValue& weights = arguments[arguments[3].isTensorList() ? 3 : 2];
  double per_token = 0;
  for (const Tensor& weight : weights.toTensorVector()) per_token += size_of(weight);
  const Tensor& input = arguments[0].toTensor();
  return size_of(input) / extent(input, -1) * per_token;
}

/// 0 for any other operator.
double operations_of(const OperatorCall& call) {
  const auto& [name, arguments] = call;
  if (name == "aten::linear") {
    return size_of(arguments[0].toTensor()) * extent(arguments[1].toTensor(), 0);
  }
  if (name == "aten::matmul" || name == "aten::mm" || name == "aten::bmm") {
    return of_product(arguments[0], arguments[1]);
  }
  if (name == "aten::addmm" || name == "aten::baddbmm") {
    return of_product(arguments[1], arguments[2]);
  }
  if (name == "aten::_convolution") return of_convolution(arguments);
  if (name == "aten::lstm" || name == "aten::gru" || name == "aten::rnn_tanh" ||
      name == "aten::rnn_relu") {
    return of_recurrence(arguments);
  }
  if (name == "aten::scaled_dot_product_attention") {
    return 2 * size_of(arguments[0].toTensor()) * extent(arguments[1].toTensor(), -2);
  }
  return 0;
}

}  // namespace

double count_operations(const std::function<void()>& work) {
  double total = 0;
  watch_operators(
      [&](const OperatorCall& call) {
        const double operations = operations_of(call);
        total += operations;
        return operations > 0;
      },
      work);
  return total;
}

}  // namespace parasol
