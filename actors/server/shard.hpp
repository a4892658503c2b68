#pragma once

#include <optional>
#include <vector>

#include "actors/protocol/shard_messages.hpp"
#include "actors/server/server_state.hpp"

namespace parasol {

/// Whether its client has dropped out.
bool is_lost(const Training& training, const Push& push);

/// The rule's server half on one slice of the centre: counts staleness, and parks pulls that must
/// wait. It acts on commands alone, so all shards reach the same versions and serve the same pulls.
class Shard final : private ServerHost {
 public:
  Shard(const Training& training, int index, ServerState state);

  /// `push` goes with a commit's command. Appends the answers to pulls, with this slice as
  /// `weights`.
  ShardAck follow(const ShardCommand& command, const Push* push, std::vector<Centre>& answers);

  /// The slice of the weights, and the rule's ensemble.
  ModelState model() const;

  int index() const { return index_; }
  ServerState& state() { return state_; }
  const ServerState& state() const { return state_; }

 private:
  void carry_out(const ShardCommand& command, const Push* push);
  bool discards_last_round() const;
  void start();
  void on_push(const Push& push);
  Verdict take_commit(const Push& push);
  void measure_commit(const kernels::CommitParts& parts);
  void answer_commit(const Push& push, std::int64_t version_before);
  void on_due(std::size_t place);
  void defer(Due due, Payload payload);
  void on_join(int worker);
  void on_loss(int worker, bool returns);
  /// What the worker yet sends of it will be ignored.
  void abandon_window(int worker);
  /// Calls back the retired workers for whom there are data again. If those can only be of one
  /// `part`, it stops once that is taken.
  void recall_retired(int part = -1);
  void after_change();
  void request(const ParkedPull& pull);
  void release_parked();
  void serve(const ParkedPull& pull);
  /// Adds the rule's own reply to an answer, or else the weights.
  void fill(Centre& answer);
  /// Follows each Rule::on_change().
  void end_round_if_over();
  void require_whole_vector(const char* what) const;

  // With a population, in shard_clients.cpp.
  Client draw_client(int worker);
  const std::vector<int>& cohort(std::int64_t round);
  void release_client(const Push& push);
  void set_deadline();
  void on_deadline(std::int64_t answers);
  /// After its client's failure, the worker waits for the next round or else for its next client.
  void go_without_client(int worker);

  const Tensor& centre() const override { return state_.centre; }
  std::int64_t version() const override { return state_.progress.version; }
  const Tensor& served(int worker) const override { return state_.workers[worker].served; }
  int workers() const override { return training_->workers(); }
  bool is_live(int worker) const override { return state_.workers[worker].status.live(); }
  int live_workers() const override { return state_.workers.live(); }
  std::int64_t examples_of(int worker) const override;
  std::int64_t commits_of(int worker) const override { return state_.workers[worker].commits; }
  std::int64_t fewest_commits() const override { return state_.workers.fewest_commits(); }
  std::int64_t staleness_of(int worker) const override;
  void restart(int worker) override;
  void wake(int worker) override { woken_.push_back(worker); }
  void wake_all() override { newly_parked_ = true; }
  double time() const override { return state_.progress.time; }
  double lr() const override { return training_->schedule.at(state_.settled_samples); }
  TensorStore& store() override { return state_.store; }
  const TensorStore& store() const override { return state_.store; }
  const Layers& layers() const override;
  RandomStream random() const override;
  RandomStream shared_random(std::int64_t round) const override {
    return training_->shared_random(round);
  }
  void set_centre(Tensor weights) override;
  void add(const Tensor& delta, double scale) override;
  void apply(const kernels::CentreUpdate& update) override;
  void damped_step(const Tensor& gradient, double factor) override;
  void outer_step(const Tensor& delta, std::string_view optimizer, double lr,
                  const Settings::Map& settings) override;
  void set_timer(double seconds, std::int64_t tag) override;
  void send(int from, int to, Payload payload) override;
  std::int64_t held_commits() const override { return std::ssize(state_.held); }
  bool holds_commit_of(int worker) const override;
  bool holds_commit_of_every_live_worker() const override;
  std::vector<Commit> take_held() override;
  void record(std::string_view metric, double value) override;

  const Training* training_;
  const Rule* rule_;
  int index_;
  ServerState state_;

  /// The last that was drawn from.
  std::vector<int> cohort_;
  std::int64_t cohort_round_ = -1;

  // Of the command being followed.
  ShardAck ack_;
  std::vector<Centre>* answers_ = nullptr;
  /// Whether a parked pull has not been asked about since it could have been allowed.
  bool newly_parked_ = false;
  std::vector<int> woken_;
  /// Whether the rule has taken the held commit of a whole window.
  bool took_commits_ = false;
  /// While the rule looks at a commit.
  kernels::CommitParts in_hand_;
  /// The latest update whose kernel measured it on the way.
  std::optional<kernels::CentreUpdate> measured_;
};

}  // namespace parasol
