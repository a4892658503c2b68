#include "actors/distributed/placement.hpp"

#include <algorithm>

namespace parasol {

void place_workers(std::vector<int>& nodes_of_workers, const std::map<int, int>& threads_by_node) {
  std::map<int, int> room;
  // Sainte-Laguë's method, after a first worker for each.
  const auto claim = [&](const std::pair<const int, int>& node) {
    const int given = room[node.first];
    return std::pair(given == 0, node.second / (given + 0.5));
  };
  for (std::size_t left = nodes_of_workers.size(); left > 0; --left) {
    ++room[std::ranges::max_element(threads_by_node, {}, claim)->first];
  }
  for (int& node : nodes_of_workers) {
    if (room[node] > 0) {
      --room[node];
    } else {
      node = -1;
    }
  }
  auto next = room.begin();
  for (int& node : nodes_of_workers) {
    if (node >= 0) continue;
    while (next->second == 0) ++next;
    --next->second;
    node = next->first;
  }
}

std::vector<int> place_shards(int shards, const std::vector<int>& nodes) {
  std::vector<int> placed(static_cast<std::size_t>(shards));
  for (std::size_t shard = 0; shard < placed.size(); ++shard) {
    placed[shard] = nodes[shard % nodes.size()];
  }
  return placed;
}

}  // namespace parasol
