#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "actors/protocol/messages.hpp"

namespace parasol {

enum class TableId : std::uint8_t {
  commits,
  windows,
  steps,
  evals,
  centre_path,
  worker_paths,
  order,
  extensions,
  workers,
};

inline constexpr std::size_t table_count = static_cast<std::size_t>(TableId::workers) + 1;

/// The values of order/kind.
enum class Input : std::uint8_t {
  start = 0,
  pull = 1,
  commit = 2,
  divergence = 3,
  join = 4,
  lost = 5,
  away = 6,
  extend = 7,
  finish = 8,
  /// A peer's input that ends no step.
  message = 9,
  /// A timer or a message between servers. Its `worker` is its place among those pending.
  due = 10,
};

/// Rows on their way to the run file: per table, their cells one after another.
struct Rows {
  std::array<std::vector<double>, table_count> cells;

  std::vector<double>& operator[](TableId table) { return cells[static_cast<std::size_t>(table)]; }

  template <class... Numbers>
  void add(TableId table, Numbers... numbers) {
    auto& target = (*this)[table];
    target.insert(target.end(), {static_cast<double>(numbers)...});
  }
};

/// The server's running counts.
struct Progress {
  std::int64_t version = 0;
  std::int64_t commits = 0;
  std::int64_t steps = 0;
  std::int64_t samples = 0;
  std::int64_t staleness_sum = 0;
  double time = 0;
  double train_seconds = 0;
  /// Of the workers' batches, smoothed over about fifty steps. For display only.
  double loss = 0;
  double accuracy = 0;
  /// Those that the committed losses counted.
  double labels = 0;
  /// Of commits, of the answers that led to them, and of messages between servers.
  std::int64_t bytes = 0;
  /// Of the run's first step.
  double first_loss = 0;
  /// See ServerState::end_round_if_over().
  std::int64_t rounds = 0;
  /// Windows that the server gave up on at the deadline, and commits that were lost on their way.
  std::int64_t missed_deadlines = 0;
  std::int64_t dropouts = 0;

  void count_steps(const std::vector<StepRecord>& records) {
    for (const StepRecord& record : records) {
      // Faulty workers' steps may have come first, which are only counted.
      if (loss == 0 && first_loss == 0) {
        loss = first_loss = record.loss;
        accuracy = record.accuracy;
      }
      const double weight = std::max(1 / static_cast<double>(++steps), 0.02);
      loss += weight * (record.loss - loss);
      accuracy += weight * (record.accuracy - accuracy);
    }
  }

  double mean_staleness() const {
    return commits == 0 ? 0 : static_cast<double>(staleness_sum) / static_cast<double>(commits);
  }
};

}  // namespace parasol
