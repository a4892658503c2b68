#include "optimizers/objective.hpp"

#include <ATen/ops/stack.h>

#include "optimizers/devices/transfer.hpp"

namespace parasol {

Score Score::of(const Tensor& both) {
  if (!both.is_cpu()) return {.on_card = both};
  return {.loss = both.const_data_ptr<double>()[0], .accuracy = both.const_data_ptr<double>()[1]};
}

std::vector<Score> read_scores(const std::vector<Tensor>& on_card) {
  const Tensor rows = on_host(at::stack(on_card));
  std::vector<Score> scores;
  scores.reserve(on_card.size());
  for (const Tensor& row : rows.unbind()) scores.push_back(Score::of(row));
  return scores;
}

}  // namespace parasol
