#pragma once

// All that a worker or the server can learn. `worker` is the worker that a message concerns,
// whether it is the sender or the receiver. A tensor in a message is never changed.

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "data/datasets/batch_plan.hpp"
#include "optimizers/rule.hpp"

namespace parasol {

struct StepRecord {
  double loss = 0;
  double accuracy = 0;
  double lr = 0;
  double time = 0;
  /// The replica after the step; 2-D problems only.
  std::array<double, 2> position{};
};

/// Seconds. Waiting and transfer together fill the gap since the worker's previous window.
struct WindowTiming {
  double start = 0;
  double computing = 0;
  /// The part of `computing` that is due to slow speed, straggling or a pause.
  double slowed = 0;
  double waiting = 0;
  double transfer = 0;
};

/// To a worker: the answer to a pull, and all else it needs from shared state.
struct Centre {
  int worker = 0;
  Tensor weights;
  /// Samples committed by all workers so far.
  std::int64_t samples = 0;
  int live_workers = 0;
  /// Where the worker's last commit left it. A worker that lost its memory carries on from here.
  Cursor cursor;
  std::int64_t step = 0;
  /// Seconds that the request and this answer spent on the network.
  double transfer = 0;
};

/// To a worker: its window is over, and the replica is its own again.
struct Trained {
  int worker = 0;
  WindowTiming timing{};
  /// When each step ended, if the clock knows better than the job.
  std::vector<double> step_times{};
};

/// To a worker: forget everything.
struct Crash {
  int worker = 0;
};

/// To the server: a pull on its own, ahead of a commit.
struct Pull {
  int worker = 0;
  double transfer = 0;
};

/// To the server: a window's result. Under commit-then-pull it is also the next pull.
struct Push {
  int worker = 0;
  /// Without a tensor if the window ended in a loss that is not finite.
  Commit commit{};
  std::vector<StepRecord> steps{};
  WindowTiming timing{};
  double transfer = 0;

  bool diverged() const { return !commit.tensor.defined(); }
};

/// To the server: a worker arrives late, or returns.
struct Join {
  int worker = 0;
};

/// To the server: a worker has crashed.
struct Lost {
  int worker = 0;
  bool returns = false;
};

/// Checkpoints store the index of the alternative: add new ones at the end.
using Message = std::variant<Centre, Trained, Crash, Pull, Push, Join, Lost>;

inline int worker_of(const Message& message) {
  return std::visit([](const auto& content) { return content.worker; }, message);
}

template <class Content>
inline constexpr bool is_for_worker =
    std::is_same_v<Content, Centre> || std::is_same_v<Content, Trained> ||
    std::is_same_v<Content, Crash>;

inline bool goes_to_worker(const Message& message) {
  return std::visit([]<class Content>(const Content&) { return is_for_worker<Content>; }, message);
}

}  // namespace parasol
