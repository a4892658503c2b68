#pragma once

#include <vector>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/rule.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

inline Setting alpha_setting() {
  return Setting::real("alpha", "share of the gap that a commit closes; by default 0.9 / workers")
      .above(0)
      .at_most(1);
}

/// The centre moves by all workers' shares together, so a fixed one is unstable among many.
inline double alpha_of(const Settings& settings) {
  return settings.real_or("alpha", 0.9 / settings.real("workers"));
}

/// The worker's half of EASGD and AEASGD: the replica is drawn towards the centre, never replaced.
template <class ServerHalf>
class Elastic : public ServerHalf {
 public:
  explicit Elastic(const Settings& settings)
      : by_rate_(settings.has("rho")),
        strength_(by_rate_ ? settings.real("rho") : alpha_of(settings)) {}

  void on_pull(WorkerHost& /*worker*/) const override {}

  Payload commit(WorkerHost& worker) const override {
    return {.tensor = kernels::pull_towards(worker.replica(), worker.pulled(), alpha(worker))};
  }

 protected:
  double alpha(const WorkerHost& worker) const {
    return by_rate_ ? strength_ * worker.lr() : strength_;
  }

 private:
  bool by_rate_;
  double strength_;
};

inline std::vector<Setting> elastic_settings(std::vector<Setting> more = {}) {
  more.insert(
      more.begin(),
      {alpha_setting(), Setting::real("rho", "sets alpha to rho times the scheduled learning rate")
                            .above(0)
                            .instead_of("alpha")});
  return more;
}

}  // namespace parasol
