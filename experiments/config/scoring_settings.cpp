#include "experiments/config/scoring_settings.hpp"

#include "data/datasets/array.hpp"

namespace parasol {

std::vector<Setting> scoring_settings() {
  return {Setting::integer("data.ignore-label", "the class label that counts for nothing")
              .at_least(-1e15)
              .at_most(1e15)
              .by_default(ignored_label),
          Setting::text("loss-count",
                        "what a batch weighs beside others: its counted labels, or its rows")
              .one_of({"labels", "rows"})
              .by_default("labels"),
          Setting::text("model.statistics",
                        "of batch norm, for evaluation and export: by default recomputed on the "
                        "training set; or the workers' running average")
              .one_of({"recomputed", "running"}),
          Setting::text("model.unused",
                        "a weight without a gradient: by default the optimizer skips it; or its "
                        "gradient is zero")
              .one_of({"skip", "zero"}),
          Setting::flag("model.lenient",
                        "only warn of a final softmax, a layer stuck in train mode or a forgotten "
                        "attribute")};
}

}  // namespace parasol
