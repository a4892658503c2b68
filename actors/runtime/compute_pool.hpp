#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "actors/runtime/actor_system.hpp"
#include "actors/runtime/control.hpp"

namespace parasol {

/// One detached actor per thread, all taking from one queue. Gradients never run on CAF's
/// scheduler threads, so forty workers on two cores get equal turns and the server answers at once.
class ComputePool {
 public:
  /// Returns false if it stopped early because of pausing(); it is then called again later.
  using Task = std::function<bool()>;

  ComputePool(ActorSystem& system, Control& control, int threads);
  ~ComputePool();

  int threads() const { return static_cast<int>(threads_.size()); }

  /// The lowest rank runs first; equal ranks, in the order of submission.
  void submit(std::int64_t rank, Task task);
  /// Runs ahead of the others, and also during a pause.
  void submit_urgent(std::function<void()> task);

  /// Once on each thread, also during a pause. It returns when all are done.
  void run_on_every_thread(const std::function<void()>& task);

  /// Returns once no ordinary task is running.
  void pause();
  bool pausing() const { return pausing_; }
  void resume();
  /// During a pause: forgets the ordinary tasks.
  void discard();

 private:
  class Thread;
  using Key = std::pair<std::int64_t, std::uint64_t>;

  void work(std::size_t thread);
  /// With the lock held.
  void wake_one();

  Control& control_;
  std::mutex mutex_;
  std::condition_variable task_ended_;
  std::map<Key, Task> queue_;
  std::uint64_t submitted_ = 0;
  int running_ = 0;
  std::atomic<bool> pausing_ = false;
  std::vector<std::size_t> idle_;
  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace parasol
