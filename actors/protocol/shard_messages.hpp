// What the server tells its shards, and what they answer.
#pragma once

#include <cstdint>
#include <vector>

#include "actors/protocol/rows.hpp"

namespace parasol {

/// One input of the server. Shards that follow the same commands stay in step.
struct ShardCommand {
  Input kind = Input::start;
  int worker = -1;
  double time = 0;
  /// For start and extend: the epochs or steps.
  double length = 0;
  /// For a pull: its seconds on the network.
  double transfer = 0;
};

/// What was found as a commit was taken.
struct CommitFacts {
  std::int64_t version = 0;
  std::int64_t pulled = 0;
  std::int64_t staleness = 0;
  double distance = 0;
  double norm = 0;
  std::int64_t bytes = 0;
  bool applied = false;
  bool finite = true;
  std::vector<double> metrics{};
  std::int64_t pulled_bytes = 0;
};

/// What one command did to one shard's slice.
struct ShardAck {
  int shard = 0;
  std::int64_t version = 0;
  std::uint32_t hash = 0;
  bool finite = true;
  /// Equal on shards whose rule decided alike.
  std::int64_t answers = 0;
  CommitFacts commit{};
  /// The slice at each new version; 2-D problems only.
  std::vector<Tensor> path{};
  /// What it adds to Progress::bytes.
  std::int64_t bytes = 0;
  /// What the rule has deferred. Only shard 0's count, so they never travel.
  std::vector<Due> dues{};
};

}  // namespace parasol
