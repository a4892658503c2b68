#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "actors/executors/event_log.hpp"
#include "actors/executors/serial_scheduler.hpp"

namespace parasol {

/// Tells the server what it was told in an earlier run, in the same order. A worker needs no log:
/// it hears only from the server and its own job, and never from both at once. A peer
/// hears from many, so the log has a row for each of its inputs.
class Replayer final : public Executor, private Context {
 public:
  /// The log also says when the server starts and finishes.
  Replayer(const ExecutorContext& run, Server& server, const EventLog& log);

  Context& context() override { return *this; }
  void run_until_halted() override;
  /// A replay is done again, and not resumed.
  std::optional<ExecutorState> save() override { return std::nullopt; }

 private:
  struct Backlog {
    /// The worker's entries that are still to come.
    std::deque<std::size_t> rows;
    /// What it has sent, waiting for those entries.
    std::deque<Message> sent;
    std::optional<Trained> window;
    /// What a peer has been sent, by PeerEvent::cause.
    std::map<int, std::deque<Message>> inbox;
  };

  double now() const override { return now_; }
  void send(Message message) override;
  void train(const std::shared_ptr<WindowJob>& job) override;
  void end(StopReason stop) override;

  void advance();
  /// False if a halt came first.
  bool replay(const EventLog::Entry& entry);
  bool replay_request(const EventLog::Entry& entry, Backlog& backlog);
  bool replay_due(std::size_t place);
  /// Gives the worker the input that makes it send. False if a halt came first.
  bool prompt(const EventLog::Entry& entry, Backlog& backlog);
  void deliver_answers();
  void fail_at(std::int64_t version, const std::string& how);

  ExecutorContext run_;
  Server& server_;
  const EventLog& log_;
  std::vector<Backlog> backlogs_;
  std::deque<Message> to_workers_;
  std::size_t next_row_ = 0;
  std::size_t next_length_ = 0;
  double now_ = 0;
  /// How the server would have ended the run after the latest entry.
  StopReason servers_stop_;
  SerialScheduler scheduler_;
};

}  // namespace parasol
