#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "actors/clocks/order_log.hpp"
#include "actors/clocks/serial_clock.hpp"

namespace parasol {

/// Tells the server what it was told in an earlier run, in the same order. A worker needs no log:
/// it hears only from the server and its own job, and never from both at once. A peer
/// hears from many, so the log has a row for each of its inputs.
class Replayer final : public SerialClock {
 public:
  Replayer(const Stage& stage, const OrderLog& log);

  void start() override;
  void finish() override {}
  void restore(ClockState state) override;
  ClockState save() const override;

  double now() const override { return now_; }
  void send(Message message) override;
  void train(const std::shared_ptr<WindowJob>& job) override;
  void end(Ending ending) override;

 private:
  struct Lane {
    /// The worker's entries that are still to come.
    std::deque<std::size_t> rows;
    /// What it has sent, waiting for those entries.
    std::deque<Message> sent;
    std::optional<Trained> window;
    /// What a peer has been sent, by Account::cause.
    std::map<int, std::deque<Message>> inbox;
  };

  void advance() override;
  /// False if a halt came first.
  bool replay(const OrderLog::Entry& entry);
  bool replay_request(const OrderLog::Entry& entry, Lane& lane);
  /// Gives the worker the input that makes it send. False if a halt came first.
  bool prompt(const OrderLog::Entry& entry, Lane& lane);
  void deliver_answers();
  void fail_at(std::int64_t version, const std::string& how);

  const OrderLog& log_;
  std::vector<Lane> lanes_;
  std::deque<Message> to_workers_;
  std::size_t next_row_ = 0;
  std::size_t next_length_ = 0;
  double now_ = 0;
  /// How the server would have ended the run after the latest entry.
  Ending servers_ending_;
};

}  // namespace parasol
