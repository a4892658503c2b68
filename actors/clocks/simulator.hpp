#pragma once

#include <map>
#include <tuple>

#include "actors/clocks/serial_clock.hpp"
#include "actors/cluster/cluster.hpp"

namespace parasol {

/// The simulated clock. Durations are drawn before the maths runs, and measured time never enters,
/// so the order of events depends on the settings alone.
class Simulator final : public SerialClock {
 public:
  Simulator(const Stage& stage, const Cluster& cluster);

  void start() override;
  void restore(ClockState state) override;
  ClockState save() const override;

  double now() const override { return to_seconds(now_); }
  void send(Message message) override;
  void train(const std::shared_ptr<WindowJob>& job) override;

 private:
  /// Time, worker, sequence. At equal times one worker's whole exchange precedes the next's.
  using Key = std::tuple<Nanoseconds, int, std::uint64_t>;

  struct Window {
    Trained trained;
    Nanoseconds due = 0;
    Nanoseconds core_free = 0;
  };

  void advance() override;
  /// Puts the message on the network, notes its time there in it, and returns when it arrives.
  Nanoseconds carry(Message& message);
  /// The job's current window, cut to `most_steps`. The job must not be running.
  Window time_window(const WindowJob& job, Nanoseconds start, std::size_t most_steps) const;
  /// Schedules the window again if its finished job took more steps than were timed.
  bool move_to_true_end(const Trained& trained);
  void schedule(Nanoseconds due, Message message);
  void crash(int worker);

  const Cluster& cluster_;
  SimulatedNetwork network_;
  Nanoseconds now_ = 0;
  Nanoseconds deadline_;
  std::uint64_t scheduled_ = 0;
  std::map<Key, Message> events_;
};

}  // namespace parasol
