// Inner product manipulation: Xie, Koyejo and Gupta (2019).

#include "optimizers/robust/catalogue.hpp"
#include "optimizers/robust/vectors.hpp"

namespace parasol {
namespace {

class Ipm final : public Attack {
 public:
  explicit Ipm(const Settings& settings) : epsilon_(settings.real("epsilon")) {}

  Tensor forge(const Vectors& honest, const RoundContext& /*round*/) const override {
    return mean_of(honest).mul_(-epsilon_);
  }

 private:
  double epsilon_;
};

}  // namespace

AttackInfo ipm_info() {
  return {
      .name = "ipm",
      .kind = AttackInfo::Kind::forges,
      .settings = {Setting::real("epsilon", "faulty workers send minus this times the honest mean")
                       .above(0)
                       .by_default(0.1)},
      .make = [](const Settings& settings) { return std::make_unique<Ipm>(settings); },
      .coordinatewise = true};
}

}  // namespace parasol
