#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <ranges>
#include <vector>

#include "actors/protocol/messages.hpp"

namespace parasol {

/// A rule's timer, whose tag is the payload's, or a message between servers.
struct Deferred {
  Due due;
  Payload payload;
  /// If not 0, it is the deadline of the clients in all answers before this one.
  std::int64_t answers = 0;
};

/// Those that are pending. The order log knows each by its place, oldest first.
class DeferredQueue {
 public:
  /// Its id is above all earlier ones.
  void push_back(Deferred deferred) {
    ids_.push_back(deferred.due.id);
    by_id_.emplace_hint(by_id_.end(), ids_.back(), std::move(deferred));
  }

  Deferred take(std::size_t place) {
    auto node = by_id_.extract(ids_.at(place));
    ids_.erase(ids_.begin() + static_cast<std::ptrdiff_t>(place));
    return std::move(node.mapped());
  }

  int place_of(const Due& due) const {
    return static_cast<int>(std::ranges::lower_bound(ids_, due.id) - ids_.begin());
  }

  const Deferred& operator[](std::size_t place) const { return by_id_.at(ids_.at(place)); }
  Deferred& back() { return by_id_.rbegin()->second; }
  auto all() const { return std::views::values(by_id_); }
  auto all() { return std::views::values(by_id_); }
  std::size_t size() const { return ids_.size(); }
  bool empty() const { return ids_.empty(); }

 private:
  // Apart, since moving numbers up is cheap even if there is a timer for each worker.
  std::vector<std::int64_t> ids_;
  std::map<std::int64_t, Deferred> by_id_;
};

}  // namespace parasol
