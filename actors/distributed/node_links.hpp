#pragma once

#include <map>
#include <mutex>

#include "actors/distributed/inbox.hpp"

namespace parasol {

/// Which link leads to which node. Any thread may use it.
class NodeLinks {
 public:
  explicit NodeLinks(Inbox& inbox) : inbox_(inbox) {}

  void add(int node, LinkId link);
  /// Returns its node, or -1.
  int remove(LinkId link);
  int node_at(LinkId link) const;
  std::map<int, LinkId> all() const;
  /// Does nothing if there is no link: the head node will hear of that.
  void tell(int node, const ControlMessage& message);
  void tell_all(const ControlMessage& message);

 private:
  Inbox& inbox_;
  mutable std::mutex mutex_;
  std::map<int, LinkId> links_;
  std::map<LinkId, int> nodes_;
};

}  // namespace parasol
