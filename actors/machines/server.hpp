#pragma once

#include <string_view>
#include <vector>

#include "actors/logging/recorder.hpp"
#include "actors/machines/context.hpp"
#include "actors/machines/server_state.hpp"

namespace parasol {

/// The parameter server: owns the centre and its version, counts staleness, parks pulls that must
/// wait, and logs the order of all that it is told. That order alone decides a run's result.
class Server final : private ServerHost {
 public:
  Server(const Training& training, Recorder recorder, ServerState state);

  /// The state before version 0 is served. `absent` workers will join later.
  static ServerState initial_state(const Training& training, const std::vector<int>& absent);

  // The session's own orders, given while no message is being handled.
  void start(double length, Context& context);
  /// Raises the epochs or steps, and calls retired workers back.
  void extend(double length, Context& context);
  /// Lets the rule flush what it holds, and evaluates the result.
  void finish(Context& context);
  /// Ends the run if nothing is left to do.
  void check_for_end(Context& context) const;

  void handle(const Pull& pull, Context& context);
  void handle(const Push& push, Context& context);
  void handle(const Join& join, Context& context);
  void handle(const Lost& lost, Context& context);

  /// Logs each worker's totals.
  void record_workers(Context& context);

  const ServerState& state() const { return state_; }

 private:
  void begin_input(Context& context);
  void end_input(Input kind, int worker, Context& context);
  Verdict take_commit(const Push& push, std::int64_t staleness, Context& context);
  void answer_commit(const Push& push, Context& context);
  void request(const ParkedPull& pull, Context& context);
  void release_parked(Context& context);
  void serve(const ParkedPull& pull, Context& context);
  void evaluate(Context& context);
  bool evaluation_due() const;

  const Tensor& centre() const override { return state_.centre; }
  std::int64_t version() const override { return state_.progress.version; }
  const Tensor& served(int worker) const override { return state_.roster[worker].served; }
  int workers() const override { return training_.workers(); }
  bool is_live(int worker) const override { return state_.roster[worker].standing.live(); }
  int live_workers() const override { return state_.roster.live(); }
  std::int64_t commits_of(int worker) const override { return state_.roster[worker].commits; }
  std::int64_t staleness_of(int worker) const override {
    return version() - state_.roster[worker].fresh_at;
  }
  void restart(int /*worker*/) override { throw std::logic_error("no restarts yet"); }
  std::int64_t held_commits() const override { return std::ssize(state_.held); }
  double time() const override { return state_.progress.time; }
  double lr() const override { return training_.schedule.at(state_.settled_samples); }
  TensorStore& store() override { return state_.store; }
  const TensorStore& store() const override { return state_.store; }
  void set_centre(Tensor weights) override;
  void optimizer_step(const Tensor& gradient) override;
  bool holds_commit_of(int worker) const override;
  bool holds_commit_of_every_live_worker() const override;
  std::vector<Commit> take_held() override;
  void record(std::string_view metric, double value) override;

  const Training& training_;
  const Rule& rule_;
  Recorder recorder_;
  ServerState state_;

  // Of the input being handled.
  std::int64_t version_before_ = 0;
  std::vector<double> metrics_;
};

}  // namespace parasol
