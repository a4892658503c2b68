// A little is enough: Baruch, Baruch and Goldberg (2019). Faulty workers send the honest mean less
// z sample deviations, in each coordinate.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

double normal_quantile(double share) {
  double low = -10;
  double high = 10;
  for (int halving = 0; halving < 64; ++halving) {
    const double middle = (low + high) / 2;
    (std::erfc(-middle / std::numbers::sqrt2) / 2 < share ? low : high) = middle;
  }
  return low;
}

/// As far out as leaves enough honest workers beyond it to make a majority with the faulty ones.
double papers_z(std::int64_t honest, std::int64_t f) {
  const std::int64_t supporters = std::max<std::int64_t>((honest + f) / 2 + 1 - f, 1);
  return normal_quantile(1 - static_cast<double>(supporters) / static_cast<double>(honest));
}

class Alie final : public Attack {
 public:
  explicit Alie(const Settings& settings) {
    if (settings.has("z")) z_ = settings.real("z");
  }

  Tensor forge(const Vectors& honest, const RoundContext& round) const override {
    if (honest.size() == 1) return honest.front();
    const Tensor mean = mean_of(honest);
    Tensor variance = kernels::blank_like(mean).zero_();
    for (const Tensor& vector : honest) {
      kernels::add_scaled(variance, kernels::scaled_difference(vector, mean, 1).square_(),
                          1 / static_cast<double>(honest.size() - 1));
    }
    return kernels::scaled_sum(mean, variance.sqrt_(),
                               -z_.value_or(papers_z(std::ssize(honest), round.f)));
  }

 private:
  std::optional<double> z_;
};

}  // namespace

AttackInfo alie_info() {
  return {.name = "alie",
          .kind = AttackInfo::Kind::forges,
          .settings = {Setting::real(
              "z", "deviations below the honest mean; by default the paper's, from n and f")},
          .make = [](const Settings& settings) { return std::make_unique<Alie>(settings); },
          .coordinatewise = true};
}

}  // namespace parasol
