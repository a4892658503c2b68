#include "actors/distributed/node_links.hpp"

namespace parasol {

void NodeLinks::add(int node, LinkId link) {
  const std::scoped_lock lock(mutex_);
  links_[node] = link;
  nodes_[link] = node;
}

int NodeLinks::remove(LinkId link) {
  const std::scoped_lock lock(mutex_);
  const auto entry = nodes_.extract(link);
  if (!entry) return -1;
  links_.erase(entry.mapped());
  return entry.mapped();
}

int NodeLinks::node_at(LinkId link) const {
  const std::scoped_lock lock(mutex_);
  const auto found = nodes_.find(link);
  return found == nodes_.end() ? -1 : found->second;
}

std::map<int, LinkId> NodeLinks::all() const {
  const std::scoped_lock lock(mutex_);
  return links_;
}

void NodeLinks::tell(int node, const ControlMessage& message) {
  std::unique_lock lock(mutex_);
  const auto found = links_.find(node);
  if (found == links_.end()) return;
  const LinkId link = found->second;
  lock.unlock();
  inbox_.send(link, message);
}

void NodeLinks::tell_all(const ControlMessage& message) {
  for (const auto& [node, link] : all()) inbox_.send(link, message);
}

}  // namespace parasol
