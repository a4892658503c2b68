#include "actors/distributed/node_router.hpp"

#include <algorithm>

namespace parasol {

NodeRouter::NodeRouter(NodeLinks& links, int node, int workers, Receivers receivers)
    : links_(links), node_(node), receivers_(std::move(receivers)) {
  placement_.workers.assign(static_cast<std::size_t>(workers), -1);
}

void NodeRouter::set_placement(Placement placement) {
  placement_ = std::move(placement);
  shard_nodes_ = {placement_.shards.begin(), placement_.shards.end()};
  const std::scoped_lock lock(assembly_mutex_);
  partial_centres_.clear();
}

void NodeRouter::send(Message message) {
  if (goes_to_worker(message)) {
    const int node = node_of(worker_of(message));
    return forward(node, std::move(message));
  }
  const auto* push = std::get_if<Push>(&message);
  if (push == nullptr || push->diverged() || shard_nodes_.size() == 1) {
    return forward(0, std::move(message));
  }
  for (const int node : shard_nodes_) {
    Push part = *push;
    for (int shard = 0; shard < std::ssize(placement_.shards); ++shard) {
      if (placement_.shards[static_cast<std::size_t>(shard)] != node) part.slice(shard) = {};
    }
    if (node != 0) {
      part.steps.clear();
      part.buffers = Tensor();
    }
    forward(node, std::move(part));
  }
}

void NodeRouter::forward(int node, Message message) {
  if (node == node_) return receive(std::move(message));
  links_.tell(node, ControlMessage(std::in_place_type<Message>, std::move(message)));
}

void NodeRouter::receive(Message message) {
  if (!goes_to_worker(message)) return receivers_.server(std::move(message));
  if (!hosts(worker_of(message))) throw WireError("it wrote to a worker that is not here");
  auto* centre = std::get_if<Centre>(&message);
  if (centre == nullptr || centre->rest.empty()) return receivers_.worker(std::move(message));
  assemble(std::move(*centre));
}

void NodeRouter::assemble(Centre centre) {
  const std::scoped_lock lock(assembly_mutex_);
  const WorkerGeneration key(centre.worker, centre.generation);
  if (auto earlier = partial_centres_.extract(key)) {
    // Only shard 0's has the buffers.
    if (!centre.weights.defined()) std::swap(centre, earlier.mapped());
    for (std::size_t i = 0; i < centre.rest.size(); ++i) {
      if (!centre.rest[i].defined()) centre.rest[i] = earlier.mapped().rest.at(i);
    }
  }
  if (std::ranges::all_of(centre.slices(), &Tensor::defined))
    return receivers_.worker(std::move(centre));
  partial_centres_.emplace(key, std::move(centre));
}

}  // namespace parasol
