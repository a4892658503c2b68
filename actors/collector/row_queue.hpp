#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>

#include "actors/protocol/rows.hpp"

namespace parasol {

/// The collector's bounded queue. A full one makes the writer wait: it costs wall time, never rows.
/// CAF's mailboxes have no bound, and a message per commit would slow small problems down.
class RowQueue {
 public:
  /// `wake_reader` is called when rows pile up. Set it before the first row.
  void set_reader(std::function<void()> wake_reader) { wake_reader_ = std::move(wake_reader); }

  /// Empties `rows`.
  void add(Rows& rows, const std::optional<Progress>& progress = std::nullopt);

  /// Swaps all queued rows into `rows`, and returns the counts that go with them.
  Progress take(Rows& rows);

  Progress progress() const;

  /// From now on rows are discarded, since nobody will read them.
  void abandon();

 private:
  std::function<void()> wake_reader_ = [] {};
  mutable std::mutex mutex_;
  std::condition_variable emptied_;
  Rows queued_;
  Progress progress_;
  std::size_t cells_ = 0;
  bool abandoned_ = false;
};

}  // namespace parasol
