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

  void advance() override;
  void schedule(Nanoseconds due, Message message);
  void crash(int worker);

  const Cluster& cluster_;
  Network network_;
  Nanoseconds now_ = 0;
  Nanoseconds deadline_;
  std::uint64_t scheduled_ = 0;
  std::map<Key, Message> events_;
};

}  // namespace parasol
