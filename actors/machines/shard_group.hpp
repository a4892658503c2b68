#pragma once

#include <map>
#include <vector>

#include "actors/machines/context.hpp"
#include "actors/machines/shard.hpp"

namespace parasol {

/// The shards that one process holds, by index.
using ShardGroup = std::map<int, Shard>;

/// Gives the order to each, sends their slices for a worker as one Centre, and appends their
/// tallies.
void follow_together(const Training& training, ShardGroup& shards, const Order& order,
                     const Push* push, Context& context, std::vector<ShardTally>& tallies);

/// The tally of the whole vector from one of each shard. Throws if they decided differently.
ShardTally combined(const Training& training, std::vector<ShardTally>& tallies);

}  // namespace parasol
