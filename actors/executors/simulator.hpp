#pragma once

#include <map>
#include <tuple>

#include "actors/executors/serial_scheduler.hpp"

namespace parasol {

/// Runs on simulated time. Durations are drawn before the maths runs, and measured time never
/// enters, so the order of events depends on the settings alone.
class Simulator final : public Executor, private Context {
 public:
  /// `saved` is empty for a new run.
  Simulator(const ExecutorContext& run, Server& server, std::optional<ExecutorState> saved);

  Context& context() override { return *this; }
  void run_until_halted() override;
  std::optional<ExecutorState> save() override;

 private:
  /// Time, worker, sequence. At equal times one worker's whole exchange precedes the next's.
  using Key = std::tuple<Nanoseconds, int, std::uint64_t>;

  struct Window {
    Trained trained;
    Nanoseconds due = 0;
    Nanoseconds core_free = 0;
  };

  double now() const override { return to_seconds(now_); }
  void send(Message message) override;
  void train(const std::shared_ptr<WindowJob>& job) override;
  void end(StopReason stop) override { run_.control.end(std::move(stop)); }
  void await_regions() override;

  void schedule_absences();
  void restore(ExecutorState state);
  void advance();
  /// Puts the message on the network, notes its time there in it, and returns when it arrives.
  Nanoseconds carry(Message& message);
  /// Adds the time on the client's own link, if there is a client.
  Passage with_link_of(const Client& client, Passage passage, std::int64_t bytes) const;
  /// The job's current window, cut to `most_steps`. The job must not be running.
  Window time_window(const WindowJob& job, Nanoseconds start, std::size_t most_steps) const;
  /// Schedules the window again if its finished job took more steps than were timed.
  bool move_to_true_end(const Trained& trained);
  void schedule(Nanoseconds due, Message&& message);
  void crash(int worker);

  ExecutorContext run_;
  SimulatedNetwork network_;
  Nanoseconds now_ = 0;
  Nanoseconds deadline_;
  std::uint64_t scheduled_ = 0;
  std::map<Key, Message> events_;
  SerialScheduler scheduler_;
};

}  // namespace parasol
