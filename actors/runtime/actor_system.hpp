#pragma once

#include <memory>
#include <string>

// NOLINTBEGIN(readability-identifier-naming)
namespace caf {
class actor_system;
class actor_system_config;
}  // namespace caf
// NOLINTEND(readability-identifier-naming)

namespace parasol {

/// A CAF system, set up for one of our two uses. Actors on it must be ended before it is.
class ActorSystem {
 public:
  /// Actors take turns on `threads` threads, one message at a time. CAF's default scheduler would
  /// let a few busy workers starve the rest.
  static ActorSystem on_threads(int threads);
  /// Actors run only inside run_pending(), on the calling thread. No other thread may send to them.
  static ActorSystem on_this_thread();

  ActorSystem(ActorSystem&&) noexcept;
  ~ActorSystem();

  caf::actor_system& operator*() const { return *system_; }
  caf::actor_system* operator->() const { return system_.get(); }

  bool has_threads() const { return has_threads_; }
  /// Does nothing on a system with threads.
  void run_pending();

  static std::string library_version();

 private:
  ActorSystem(std::unique_ptr<caf::actor_system_config> config, bool has_threads);

  bool has_threads_;
  std::unique_ptr<caf::actor_system_config> config_;
  std::unique_ptr<caf::actor_system> system_;
};

}  // namespace parasol
