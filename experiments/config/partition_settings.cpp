#include "experiments/config/partition_settings.hpp"

#include <algorithm>

#include "optimizers/input_error.hpp"

namespace parasol {

std::vector<Setting> partition_settings() {
  return {
      Setting::text("data.partition",
                    "how workers or clients share the training set; natural if the data name their "
                    "clients; under none, each shuffles all of it")
          .one_of(
              {"iid", "contiguous", "none", "label", "dirichlet", "shards", "classes", "natural"})
          .by_default("iid"),
      Setting::reals("data.shares", "relative size of each part; by default equal")
          .above(0)
          .at_most(1e9),
      Setting::real("data.size-exponent",
                    "the size of the r-th largest part falls as r to this power")
          .above(0)
          .at_most(10),
      Setting::real("data.alpha", "dirichlet: the lower, the less alike the parts; by default 0.5")
          .at_least(1e-6)
          .at_most(1e9),
      Setting::integer("data.shards-each", "shards: how many a part has; by default 2")
          .at_least(1)
          .at_most(1e6),
      Setting::integer("data.classes-each", "classes: how many a part has; by default 2")
          .at_least(1)
          .at_most(1e6)};
}

void resolve_partition(Settings& settings) {
  const std::string partition = settings.text_or("data.partition", "iid");
  const auto only_under = [&](const char* name, std::vector<std::string> partitions) {
    const bool applies = std::ranges::count(partitions, partition) > 0;
    if (!applies && settings.has(name))
      throw InputError("{} has no effect under data.partition {}: remove it", name, partition);
    return applies;
  };
  only_under("data.shares", {"iid", "contiguous", "label"});
  only_under("data.size-exponent", {"iid", "contiguous", "label", "classes"});
  const auto belongs_to = [&](const char* owner, const char* name, const Value& usual) {
    if (only_under(name, {owner}) && !settings.has(name)) settings.set(name, usual);
  };
  belongs_to("dirichlet", "data.alpha", 0.5);
  belongs_to("shards", "data.shards-each", std::int64_t{2});
  belongs_to("classes", "data.classes-each", std::int64_t{2});
}

void take_clients_from_data(Settings& settings, std::int64_t named, std::string_view what) {
  if (settings.has("clients") && settings.integer("clients") != named) {
    throw InputError("{}, so clients cannot be {}: remove it", what, settings.integer("clients"));
  }
  const std::int64_t workers = settings.integer("workers");
  if (workers > named)
    throw InputError("{}, too few for {} workers: give --workers {} or fewer", what, workers,
                     named);
  if (workers < named) settings.set("clients", named);
}

}  // namespace parasol
