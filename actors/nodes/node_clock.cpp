#include "actors/nodes/node_clock.hpp"

#include <algorithm>

namespace parasol {

NodeClock::NodeClock(const Stage& stage, const Cluster& cluster, ActorSystem& system,
                     Mailroom& mailroom, int node)
    : RealClock(stage, cluster, system), mailroom_(mailroom), node_(node) {
  placement_.workers.assign(stage.workers.size(), -1);
}

void NodeClock::set_placement(Placement placement) {
  placement_ = std::move(placement);
  shard_nodes_ = {placement_.shards.begin(), placement_.shards.end()};
  const std::scoped_lock lock(assembly_mutex_);
  partial_centres_.clear();
}

void NodeClock::send(Message message) {
  if (goes_to_worker(message)) {
    const int node = node_of(worker_of(message));
    return forward(node, std::move(message));
  }
  if (auto* account = std::get_if<Account>(&message)) on_leaving(*account);
  const auto* push = std::get_if<Push>(&message);
  if (push == nullptr || push->diverged() || shard_nodes_.size() == 1) {
    return forward(0, std::move(message));
  }
  for (const int node : shard_nodes_) {
    Push part = *push;
    for (int shard = 0; shard < stage().training.servers; ++shard) {
      if (placement_.shards[static_cast<std::size_t>(shard)] != node) part.slice(shard) = {};
    }
    if (node != 0) {
      part.steps.clear();
      part.buffers = Tensor();
    }
    forward(node, std::move(part));
  }
}

void NodeClock::forward(int node, Message message) {
  if (node == node_) return receive(std::move(message));
  tell(node, Note(std::in_place_type<Message>, std::move(message)));
}

void NodeClock::receive(Message message) {
  if (!goes_to_worker(message)) return receive_for_server(std::move(message));
  if (!hosts(worker_of(message))) throw WireError("it wrote to a worker that is not here");
  auto* centre = std::get_if<Centre>(&message);
  if (centre == nullptr || centre->rest.empty()) return post(std::move(message));
  assemble(std::move(*centre));
}

void NodeClock::assemble(Centre centre) {
  const std::scoped_lock lock(assembly_mutex_);
  const WorkerLife key(centre.worker, centre.life);
  if (auto earlier = partial_centres_.extract(key)) {
    // Only shard 0's has the buffers.
    if (!centre.weights.defined()) std::swap(centre, earlier.mapped());
    for (std::size_t i = 0; i < centre.rest.size(); ++i) {
      if (!centre.rest[i].defined()) centre.rest[i] = earlier.mapped().rest.at(i);
    }
  }
  if (std::ranges::all_of(centre.slices(), &Tensor::defined)) return post(std::move(centre));
  partial_centres_.emplace(key, std::move(centre));
}

void NodeClock::add_link(int node, LinkId link) {
  const std::scoped_lock lock(links_mutex_);
  links_[node] = link;
  nodes_[link] = node;
}

int NodeClock::remove_link(LinkId link) {
  const std::scoped_lock lock(links_mutex_);
  const auto entry = nodes_.extract(link);
  if (!entry) return -1;
  links_.erase(entry.mapped());
  return entry.mapped();
}

int NodeClock::node_at(LinkId link) const {
  const std::scoped_lock lock(links_mutex_);
  const auto found = nodes_.find(link);
  return found == nodes_.end() ? -1 : found->second;
}

std::map<int, LinkId> NodeClock::links() const {
  const std::scoped_lock lock(links_mutex_);
  return links_;
}

void NodeClock::tell(int node, const Note& note) {
  std::unique_lock lock(links_mutex_);
  const auto found = links_.find(node);
  if (found == links_.end()) return;
  const LinkId link = found->second;
  lock.unlock();
  mailroom_.send(link, note);
}

}  // namespace parasol
