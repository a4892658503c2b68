// Faults that need no knowledge of the other workers.

#include <cmath>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/robust/catalogue.hpp"

namespace parasol {
namespace {

class SignFlip final : public Attack {
 public:
  explicit SignFlip(const Settings& settings) : scale_(settings.real("scale")) {}

  Tensor corrupt(const Tensor& own, const RoundContext& /*commit*/) const override {
    return own.mul(-scale_);
  }

 private:
  double scale_;
};

class NotANumber final : public Attack {
 public:
  Tensor corrupt(const Tensor& own, const RoundContext& /*commit*/) const override {
    return kernels::blank_like(own).fill_(std::nan(""));
  }
};

}  // namespace

AttackInfo sign_flip_info() {
  return {
      .name = "sign-flip",
      .settings = {Setting::real("scale", "a faulty worker sends minus this times its own commit")
                       .above(0)
                       .by_default(1)},
      .make = [](const Settings& settings) { return std::make_unique<SignFlip>(settings); },
      .coordinatewise = true};
}

AttackInfo label_flip_info() {
  return {.name = "label-flip", .kind = AttackInfo::Kind::flips_labels, .coordinatewise = true};
}

AttackInfo nan_info() {
  return {.name = "nan",
          .make = [](const Settings&) { return std::make_unique<NotANumber>(); },
          .coordinatewise = true};
}

}  // namespace parasol
