#pragma once

#include <map>
#include <vector>

#include "actors/protocol/context.hpp"
#include "actors/server/shard.hpp"

namespace parasol {

/// The shards that one process holds, by index.
using ShardGroup = std::map<int, Shard>;

/// Gives the command to each, sends their slices for a worker as one Centre, and appends their
/// acks.
void follow_together(const Training& training, ShardGroup& shards, const ShardCommand& command,
                     const Push* push, Context& context, std::vector<ShardAck>& acks);

/// The ack of the whole vector from one of each shard. Throws if they decided differently.
ShardAck combined(const Training& training, std::vector<ShardAck>& acks);

}  // namespace parasol
