#include "experiments/models/builtin/model_spec.hpp"

#include <utility>

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include "optimizers/random.hpp"

namespace parasol {

std::vector<ModelSpec::Weight> ModelSpec::all_weights() const {
  std::vector<Weight> all = weights;
  for (const ModelSpec& part : parts) {
    for (Weight& weight : part.all_weights()) {
      weight.name.insert(0, part.name + '.');
      all.push_back(std::move(weight));
    }
  }
  return all;
}

double ModelSpec::parameters() const {
  double total = 0;
  for (const Weight& weight : all_weights()) {
    double size = 1;
    for (const std::int64_t extent : weight.shape) size *= static_cast<double>(extent);
    total += size;
  }
  return total;
}

Tensor ModelSpec::initial_weights(std::int64_t seed) const {
  Tensor flat = at::empty({static_cast<std::int64_t>(parameters())}, at::kFloat);
  auto* values = flat.data_ptr<float>();
  const RandomStream random(seed, 0, Purpose::initial_weights);
  std::int64_t i = 0;
  for (const Weight& weight : all_weights()) {
    for (const std::int64_t end = i + c10::multiply_integers(weight.shape); i < end; ++i) {
      const double unit = weight.draw == Weight::Draw::uniform  ? 2 * random.uniform(i) - 1
                          : weight.draw == Weight::Draw::normal ? random.normal(i)
                                                                : 1;
      values[i] = static_cast<float>(weight.scale * unit);
    }
  }
  return flat;
}

}  // namespace parasol
