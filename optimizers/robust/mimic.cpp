// Mimic: Karimireddy, He and Jaggi (2022). Faulty workers copy one honest worker. As in the
// authors' experiments, the first round picks it, by one power iteration on the honest vectors'
// covariance. A round without that worker picks a stand-in in the same way.

#include <algorithm>
#include <optional>

#include <ATen/ops/empty.h>
#include <ATen/ops/scalar_tensor.h>

#include "optimizers/devices/transfer.hpp"
#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

/// The place of the vector that lies furthest along the direction in which they differ most.
std::size_t most_outlying(const Vectors& vectors, const RandomStream& random) {
  const auto exact = [](const Tensor& vector) { return on_host(vector).to(at::kDouble); };
  const Tensor mean = exact(mean_of(vectors));
  const Tensor start = at::empty({mean.numel()}, at::kDouble);
  for (std::int64_t i = 0; i < start.numel(); ++i) start.data_ptr<double>()[i] = random.normal(i);
  Tensor direction = kernels::blank_like(mean).zero_();
  for (const Tensor& vector : vectors) {
    const Tensor deviation = exact(vector).sub(mean);
    kernels::add_scaled(direction, deviation, deviation.dot(start).item<double>());
  }
  std::vector<double> reach;
  reach.reserve(vectors.size());
  for (const Tensor& vector : vectors) reach.push_back(exact(vector).dot(direction).item<double>());
  return static_cast<std::size_t>(std::ranges::max_element(reach) - reach.begin());
}

class Mimic final : public Attack {
 public:
  explicit Mimic(const Settings& settings) {
    if (settings.has("worker")) given_ = settings.integer("worker");
  }

  Tensor forge(const Vectors& honest, const RoundContext& round) const override {
    Tensor& target = (*round.store)["worker"];
    if (!target.defined()) {
      target = at::scalar_tensor(
          given_ ? *given_ : round.workers[most_outlying(honest, round.random)], at::kLong);
    }
    const auto found = std::ranges::find(round.workers, target.item<std::int64_t>());
    if (found == round.workers.end()) return honest[most_outlying(honest, round.random)];
    return honest[static_cast<std::size_t>(found - round.workers.begin())];
  }

 private:
  std::optional<std::int64_t> given_;
};

}  // namespace

AttackInfo mimic_info() {
  return {.name = "mimic",
          .kind = AttackInfo::Kind::forges,
          .settings = {Setting::integer("worker",
                                        "the honest one that is copied; by default the most "
                                        "outlying in the first round")
                           .at_least(0)},
          .make = [](const Settings& settings) { return std::make_unique<Mimic>(settings); }};
}

}  // namespace parasol
