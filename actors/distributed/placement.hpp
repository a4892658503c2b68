#pragma once

#include <map>
#include <vector>

namespace parasol {

/// Shares all workers among the nodes in proportion to their threads, at least one each while there
/// are enough. `nodes_of_workers` says where each is now, and as few as possible move.
void place_workers(std::vector<int>& nodes_of_workers, const std::map<int, int>& threads_by_node);

/// Round the nodes in turn, beginning with the first.
std::vector<int> place_shards(int shards, const std::vector<int>& nodes);

}  // namespace parasol
