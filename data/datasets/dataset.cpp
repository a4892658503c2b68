#include "data/datasets/dataset.hpp"

#include <algorithm>
#include <numeric>

namespace parasol {

std::int64_t Split::size() const {
  if (empty()) return 0;
  return rows ? std::ssize(*rows) : inputs.front().rows();
}

std::vector<std::int64_t> Split::rows_of(std::span<const std::int64_t> examples) const {
  std::vector<std::int64_t> found(examples.begin(), examples.end());
  if (!rows) return found;
  for (std::int64_t& row : found) row = (*rows)[static_cast<std::size_t>(row)];
  return found;
}

Split Split::only(std::span<const std::int64_t> examples) const {
  Split part = *this;
  part.rows = std::make_shared<std::vector<std::int64_t>>(rows_of(examples));
  return part;
}

Examples Split::gather(std::span<const std::int64_t> examples) const {
  const auto chosen = rows_of(examples);
  Examples batch;
  for (const Array& array : inputs) batch.inputs.push_back(array.gather(chosen));
  for (const Array& array : targets) batch.targets.push_back(array.gather(chosen));
  return batch;
}

std::vector<std::int64_t> consecutive(std::int64_t first, std::int64_t end) {
  std::vector<std::int64_t> numbers(static_cast<std::size_t>(end - first));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::vector<Split*> Dataset::splits() {
  std::vector<Split*> present{&train, &test, &validation};
  std::erase_if(present, [](const Split* split) { return split->empty(); });
  return present;
}

std::vector<Array*> Dataset::input(std::size_t index) {
  std::vector<Array*> arrays;
  for (Split* split : splits()) arrays.push_back(&split->inputs.at(index));
  return arrays;
}

std::vector<Array*> Dataset::target(std::size_t index) {
  std::vector<Array*> arrays;
  for (Split* split : splits()) arrays.push_back(&split->targets.at(index));
  return arrays;
}

Extent extent_of(const std::vector<Array*>& arrays) {
  Extent all = arrays.front()->extent;
  for (const Array* array : arrays) {
    all = {.low = std::min(all.low, array->extent.low),
           .high = std::max(all.high, array->extent.high),
           .whole = all.whole && array->extent.whole};
  }
  return all;
}

}  // namespace parasol
