#pragma once

#include <cstdint>
#include <limits>
#include <set>
#include <vector>

#include "actors/protocol/messages.hpp"

namespace parasol {

/// What decides whether a worker is counted on.
struct WorkerStatus {
  bool present = true;
  /// Absent, but due to join or return.
  bool expected = false;
  bool retired = false;
  bool has_held_commit = false;
  /// Its client has failed, and the round that it belongs to goes on.
  bool sits_out = false;

  bool live() const { return present && !retired && !sits_out; }
};

/// What the server knows of one worker.
struct WorkerRecord {
  WorkerStatus status;
  /// The position after its last commit, and the quota that it was last told.
  Cursor cursor;
  std::int64_t steps = 0;
  std::int64_t commits = 0;
  Tensor served;
  std::int64_t served_version = 0;
  /// The version that its next commit's staleness is counted from.
  std::int64_t fresh_at = 0;
  /// Sums over its committed windows.
  WindowTiming seconds;
  /// When the last of those ended.
  double idle_since = 0;
  /// From the start of a window until its commit.
  bool working = false;
  /// What it was last told as Centre::then_wait.
  bool waits = false;
  std::int64_t generation = 0;
  /// Whether it has had every answer but that to its last commit, so that a reply() will do.
  bool in_step = false;
  /// ServerState::answers when it retired.
  std::int64_t answers_at_retirement = 0;
  /// When it was last answered, and the bytes of the answers since its last commit.
  double served_at = 0;
  std::int64_t pulled_bytes = 0;

  /// The absent worker whose data it trains on, or -1; and whether another trains on its own.
  int borrowed = -1;
  bool lent = false;
  /// Samples that it took from others' data, less those that others took from its own.
  std::int64_t borrowed_samples = 0;

  /// See pace.hpp: all workers' samples when its window began, the pace of its last window, and
  /// that expected of its next.
  std::int64_t samples_at_start = 0;
  double measured_pace = 1;
  double pace = 1;

  /// The client that it was given last, with that cohort's round; and ServerState::answers then.
  int client = -1;
  std::int64_t client_round = 0;
  std::int64_t answer = 0;
};

/// The server's records, with counts that cost nothing to ask for, however many workers there are.
class WorkerTable {
 public:
  explicit WorkerTable(std::vector<WorkerRecord> records = {}) : records_(std::move(records)) {
    for (int worker = 0; const WorkerRecord& record : records_) {
      count(record, 1);
      if (!record.status.present) absentees_.insert(worker);
      ++worker;
    }
  }

  const std::vector<WorkerRecord>& records() const { return records_; }
  const WorkerRecord& operator[](int worker) const {
    return records_.at(static_cast<std::size_t>(worker));
  }
  /// Change a status through set() only, and the commits through count_commit().
  WorkerRecord& operator[](int worker) { return records_.at(static_cast<std::size_t>(worker)); }

  void set(int worker, bool WorkerStatus::* field, bool value) {
    WorkerRecord& record = (*this)[worker];
    count(record, -1);
    record.status.*field = value;
    count(record, 1);
    if (field != &WorkerStatus::present) return;
    if (value) {
      absentees_.erase(worker);
    } else {
      absentees_.insert(worker);
    }
  }

  void count_commit(int worker) {
    WorkerRecord& record = (*this)[worker];
    count(record, -1);
    ++record.commits;
    count(record, 1);
  }

  /// Of any live worker. It is searched for only after all who had it have gone on.
  std::int64_t fewest_commits() const {
    if (with_fewest_ > 0) return fewest_;
    fewest_ = std::numeric_limits<std::int64_t>::max();
    for (const WorkerRecord& record : records_) count_towards_fewest(record, 1);
    return fewest_;
  }

  int live() const { return live_; }
  int live_without_held_commit() const { return awaited_; }
  int absent() const { return static_cast<int>(absentees_.size()); }
  const std::set<int>& absentees() const { return absentees_; }
  int expected() const { return expected_; }
  int retired() const { return retired_; }
  int sitting_out() const { return sitting_out_; }

 private:
  void count_towards_fewest(const WorkerRecord& record, int sign) const {
    if (!record.status.live() || record.commits > fewest_) return;
    if (record.commits < fewest_) with_fewest_ = 0;
    fewest_ = record.commits;
    with_fewest_ += sign;
  }

  void count(const WorkerRecord& record, int sign) {
    const WorkerStatus& status = record.status;
    count_towards_fewest(record, sign);
    if (status.live()) live_ += sign;
    if (status.live() && !status.has_held_commit) awaited_ += sign;
    if (status.expected && !status.retired) expected_ += sign;
    if (status.retired) retired_ += sign;
    if (status.sits_out) sitting_out_ += sign;
  }

  std::vector<WorkerRecord> records_;
  int live_ = 0;
  int awaited_ = 0;
  std::set<int> absentees_;
  int expected_ = 0;
  int retired_ = 0;
  int sitting_out_ = 0;
  /// No live worker has fewer commits.
  mutable std::int64_t fewest_ = 0;
  mutable int with_fewest_ = 0;
};

}  // namespace parasol
