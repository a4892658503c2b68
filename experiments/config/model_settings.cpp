#include "experiments/config/model_settings.hpp"

#include <fmt/ranges.h>

#include "experiments/models/mlp.hpp"

namespace parasol {

SettingGroup model_group() {
  return {
      .title = "Model and data",
      .settings = {
          Setting::text("model.name", "mlp: and the hidden sizes").by_default("mlp:128"),
          Setting::text("data.name", "fashion-mnist, mnist, or a folder of IDX files")
              .by_default("fashion-mnist"),
          Setting::text("data.partition",
                        "how workers share the training set; under none, each shuffles all of it")
              .one_of({"iid", "contiguous", "none"})
              .by_default("iid"),
          Setting::reals("data.shares", "relative size of each worker's part; by default equal")
              .above(0)
              .at_most(1e9),
          Setting::real("data.validation", "share of the training set to hold out, for val_*")
              .at_least(0)
              .below(1),
          Setting::integer("batch-size", "samples per local step")
              .at_least(1)
              .at_most(1e7)
              .by_default(128)}};
}

void resolve_model(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all(
      {"model.name", "data.name", "data.partition", "data.validation", "batch-size", "eval-train"});
  if (settings.text("data.partition") != "none") resolver.take("data.shares");
  resolver.refuse({"data.shares"}, "under data.partition none");
  settings.set("model.name",
               fmt::format("mlp:{}", fmt::join(parse_mlp(settings.text("model.name")), ",")));
}

bool names_model_input(std::string_view name, const Value& /*value*/) {
  return name == "data.name";
}

}  // namespace parasol
