#pragma once

#include <string>
#include <vector>

#include "actors/server/recorder.hpp"
#include "actors/server/server_state.hpp"

namespace parasol {

/// The server's way to what other processes hold. A call waits for its answer, and throws if the
/// node is lost first.
class Remote {
 public:
  virtual ~Remote() = default;
  /// Does not wait.
  virtual void announce(const ShardCommand& command) = 0;
  virtual void collect(std::vector<ShardAck>& acks) = 0;

  virtual Tensor fetch_slice(int shard) = 0;
  /// The peer's replica as of its event with this number.
  virtual Tensor fetch_replica(int worker, std::int64_t number) = 0;
};

/// What the server does in every topology: it counts, logs each input, calls for evaluations and
/// ends the run.
class Server {
 public:
  virtual ~Server() = default;

  virtual void handle(const Message& message, Context& context) = 0;

  // The session's own commands, given while no message is being handled.
  void start(double length, Context& context);
  /// Raises the epochs or steps, and calls retired workers back.
  void extend(double length, Context& context);
  /// Lets the rule flush what it holds, and evaluates the result.
  void finish(Context& context);
  /// Ends the run if the budget is spent, or nothing can happen any more.
  void check_for_end(Context& context) const;
  /// Logs each worker's totals up to this time.
  void record_workers(double now);

  /// Of the run file, in the order of TableId.
  virtual std::vector<Table> tables() const { return recorder_.tables(); }
  /// What is evaluated and exported.
  virtual ModelState model() = 0;
  /// Whether model() needs no other process.
  virtual bool is_whole() const = 0;
  /// Fetches the tensors that its state only refers to.
  virtual void fetch_missing() {}
  void set_remote(Remote* remote) { remote_ = remote; }

  const ServerState& state() const { return state_; }
  /// As logged with the last input.
  std::uint32_t hash() const { return hash_; }
  /// Wall-clock seconds for which handing over snapshots has held it up.
  double evaluation_seconds() const { return evaluation_seconds_; }

 protected:
  Server(const Training& training, Recorder recorder, MetricsSink& metrics, ServerState& state);

  /// Carries out a command of the session, and ends with log().
  virtual void follow(const ShardCommand& command, Context& context) = 0;
  /// Whether some worker will yet send something.
  virtual bool expects_input() const = 0;
  /// For messages: what live workers wait for if none will, and what an ack's `finite` is about.
  virtual std::string awaited() const = 0;
  virtual std::string weights_after(const ShardCommand& command) const = 0;
  /// Whether the model differs from the last one evaluated, though its version may not.
  virtual bool needs_final_evaluation() const = 0;
  virtual void on_evaluation() {}
  /// As in Snapshot.
  virtual double measure_consensus(const Tensor& /*weights*/) { return 0; }

  void count_steps(int worker, const std::vector<StepRecord>& steps, const Tensor& buffers);
  void end_in_divergence(int worker, const std::vector<StepRecord>& steps, std::int64_t staleness,
                         Context& context);
  /// Concludes an input whose row of order/ is made: hands the rows over, and evaluates or ends the
  /// run if that is due.
  void log(const ShardCommand& command, const ShardAck& ack, Context& context);

  const Training& training() const { return training_; }
  Recorder& recorder() { return recorder_; }
  Remote& remote() const { return *remote_; }

 private:
  void evaluate();
  bool evaluation_due() const;
  Snapshot snapshot();
  bool snapshot_due() const;
  StopReason stop_reason() const;

  const Training& training_;
  Recorder recorder_;
  MetricsSink& metrics_;
  ServerState& state_;
  Remote* remote_ = nullptr;
  std::uint32_t hash_ = 0;
  std::int64_t logged_version_;
  double evaluation_seconds_ = 0;
};

}  // namespace parasol
