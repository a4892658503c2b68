#pragma once

// The interface of an update rule: a worker half and a server half, in plain tensor maths.
//
// A rule object holds settings only and is shared by all threads. Whatever changes goes into a
// host's store(), which is how checkpoints and replay work without the rule's help. A tensor that
// a rule receives is shared: never change it in place.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/layers.hpp"
#include "optimizers/random.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// What travels. Its tensors may have any size and type, and are charged their true bytes.
struct Payload {
  enum class Kind : std::uint8_t { delta, gradient, weights };

  Kind kind = Kind::delta;
  Tensor tensor;
  TensorStore more_tensors{};
  std::map<std::string, double> scalars{};

  // Like a packet's header, these cost nothing.
  /// What it is about, such as a fragment. Error feedback is kept apart for each.
  std::int64_t tag = 0;
  /// Of a commit: the worker trains on, and takes the answer in after that many steps, or else at
  /// the end of its next window. It waits only if the answer is late.
  std::int64_t delay = 0;
  /// Of a commit: if false, another commit() follows the answer, with no step in between. The
  /// window's steps count with its last commit.
  bool last = true;
  /// Of a commit: whether it travels as it is, also under `compression`.
  bool exact = false;

  std::int64_t bytes() const;
};

/// A payload as the server's half sees it.
struct Commit : Payload {
  int worker = 0;
  std::int64_t steps = 0;
  std::int64_t samples = 0;
  /// Updates by others since the last pull before these steps.
  std::int64_t staleness = 0;
  /// What the losses of those samples were means over. It differs from `samples` where an example
  /// has several labels, or some are padding.
  double labels = 0;
  /// The size of the part of the data that they came from; 1 for an analytic problem.
  std::int64_t examples = 0;
  /// On the run's clock, since the worker was last answered.
  double seconds = 0;
  /// Whose data it was trained on; -1 without a population.
  int client = -1;
};

/// What a rule is told before a run.
struct RunFacts {
  int workers = 1;
  /// Local steps per commit. Under local epochs, those of a part of the mean size.
  std::int64_t window = 1;
  Layers layers{};
  /// By worker, as the cluster's settings give them. The fastest has 1.
  std::vector<double> speeds{};
  /// By worker, from 0.
  std::vector<int> regions{};
  /// Whether each window begins with fresh moments.
  bool resets_optimizer = false;
  /// If the compressor is right on average: its variance, as a share of the values' squared norm.
  std::optional<double> compression_variance{};
  /// The population; 0 if each worker has data of its own.
  int clients = 0;
  /// The run's optimizer.
  std::string optimizer{};
  Settings optimizer_settings{};
  /// The workers that the cluster's settings make crash, or join late.
  std::vector<int> absent{};
  /// For a peer under compression: the share of a normal vector's squared norm that arrives.
  std::optional<double> compression_quality{};
};

/// What a rule keeps at most, in copies of the weights, for the estimate of a run's memory.
struct Footprint {
  double per_worker = 0;
  double on_server = 0;
  double held_commits = 0;
  /// The sets of weights that an evaluation takes.
  int members = 1;
};

/// What the worker's half may use.
class WorkerHost {
 public:
  virtual ~WorkerHost() = default;

  virtual int worker() const = 0;
  /// Whom it trains for in this window; -1 without a population.
  virtual int client() const = 0;
  /// As of the last pull.
  virtual int live_workers() const = 0;
  /// A stream of its own for each worker and step.
  virtual RandomStream random() const = 0;
  /// The same stream on every worker and on the server, for one `round`, such as the version.
  virtual RandomStream shared_random(std::int64_t round) const = 0;
  virtual const Layers& layers() const = 0;
  /// The worker's own weights, flat. Change them in place.
  virtual Tensor& replica() = 0;
  /// The centre that was pulled last.
  virtual const Tensor& pulled() const = 0;
  /// Keeps that up to date under replies of the rule's own. `weights` must not change afterwards.
  virtual void set_pulled(Tensor weights) = 0;
  /// The centre's, as of the last answer that was taken in.
  virtual std::int64_t version() const = 0;
  /// With a population it is the client's, as its last commit that arrived has left it.
  virtual TensorStore& store() = 0;
  /// The local optimizer's, by name. Change them in place, or clear them.
  virtual TensorStore& moments() = 0;
  /// Steps completed in this window, and in the whole run.
  virtual std::int64_t steps() const = 0;
  virtual std::int64_t step() const = 0;
  /// The run's `window`, or the steps of its `local-epochs` on this part of the data.
  virtual std::int64_t window() const = 0;
  /// The scheduled learning rate of the current step; after a window, of its last.
  virtual double lr() const = 0;

  /// The gradient on this step's batch, as a new tensor. The step's first call gives its loss.
  virtual Tensor gradient(const Tensor& weights) = 0;
  /// One step of the local optimizer on the replica.
  virtual void optimizer_step(const Tensor& gradient) = 0;
  /// Both of those at the replica. The host may fuse them, which gives the same bits sooner.
  virtual void descend() { optimizer_step(gradient(replica())); }
  /// Makes this step the window's last. The rule must say so in may_end_windows().
  virtual void end_window() = 0;
};

/// What the server's half may use.
class ServerHost {
 public:
  virtual ~ServerHost() = default;

  virtual const Tensor& centre() const = 0;
  /// Updates made so far.
  virtual std::int64_t version() const = 0;
  /// What this worker was sent last.
  virtual const Tensor& served(int worker) const = 0;
  virtual int workers() const = 0;
  /// Present, not retired, and not out of this round for its client's failure.
  virtual bool is_live(int worker) const = 0;
  virtual int live_workers() const = 0;
  /// The size of the worker's part of the data, or its client's; 1 for an analytic problem.
  virtual std::int64_t examples_of(int worker) const = 0;
  /// Not counting the one being handled by on_commit().
  virtual std::int64_t commits_of(int worker) const = 0;
  /// The least of those among the live workers.
  virtual std::int64_t fewest_commits() const = 0;
  /// The staleness that the worker's window has reached so far; 0 if it is not at work on one.
  virtual std::int64_t staleness_of(int worker) const = 0;
  /// Makes a worker drop its window, its replica and its store, and pull again. It repeats the
  /// window's batches. Does nothing to a worker that is not at work.
  virtual void restart(int worker) = 0;
  /// For a rule that wakes_readers(): may_read() is asked again about that worker, or about all.
  virtual void wake(int worker) = 0;
  virtual void wake_all() = 0;
  /// Seconds on the run's clock.
  virtual double time() const = 0;
  /// The scheduled learning rate, not counting the samples that are held or being committed.
  virtual double lr() const = 0;
  virtual TensorStore& store() = 0;
  virtual const TensorStore& store() const = 0;
  /// Of the whole model, so a rule that uses them needs the whole vector.
  virtual const Layers& layers() const = 0;
  /// A stream of its own for each commit and version.
  virtual RandomStream random() const = 0;
  virtual RandomStream shared_random(std::int64_t round) const = 0;

  /// Makes `weights` the next version. They must not be changed afterwards.
  virtual void set_centre(Tensor weights) = 0;
  /// One update: centre + scale * delta.
  virtual void add(const Tensor& delta, double scale = 1);
  /// One update that a kernel has made. The host then need not measure the commit again.
  virtual void apply(const kernels::CentreUpdate& update) { set_centre(update.next); }
  /// One update by the run's optimizer, with the server's own moments.
  void optimizer_step(const Tensor& gradient) { damped_step(gradient, 1); }
  /// The same at `factor` times the scheduled rate. Scaling the gradient is no substitute, since an
  /// adaptive optimizer undoes that.
  virtual void damped_step(const Tensor& gradient, double factor) = 0;
  /// One update by a built-in optimizer of the rule's choice, which takes -delta for a gradient.
  virtual void outer_step(const Tensor& delta, std::string_view optimizer, double lr,
                          const Settings::Map& settings) = 0;

  /// Has on_timer() called with the tag, after that many seconds on the run's clock.
  virtual void set_timer(double seconds, std::int64_t tag) = 0;
  /// From a region's server to another's, or to the top one. It ends in on_message(), after the
  /// time that the link takes. The tensors must not be changed afterwards.
  virtual void send(int from, int to, Payload payload) = 0;
  static constexpr int top = -1;

  /// Not counting the one being handled by on_commit().
  virtual std::int64_t held_commits() const = 0;
  virtual bool holds_commit_of(int worker) const = 0;
  virtual bool holds_commit_of_every_live_worker() const = 0;
  /// Hands over the held commits in the order of their workers, so that timing cannot change a sum.
  virtual std::vector<Commit> take_held() = 0;

  /// Sets one of the rule's declared metrics for the commit being handled.
  virtual void record(std::string_view metric, double value) = 0;
};

/// What the server's half did with a commit. The host keeps a held one until take_held().
enum class Verdict : std::uint8_t { applied, held, dropped };

/// The defaults are DOWNPOUR.
class Rule {
 public:
  virtual ~Rule() = default;

  /// Once, before the run. Throws InputError if the settings do not fit.
  virtual void fit_to(const RunFacts& /*run*/) {}

  /// The steps of the window that is about to begin. Its answer has not yet been taken in.
  virtual std::int64_t window(WorkerHost& worker) const { return worker.window(); }
  /// Takes in the centre that was pulled before a window. The very first is always copied.
  virtual void on_pull(WorkerHost& worker) const;
  /// The same for what reply() has sent instead.
  virtual void on_reply(WorkerHost& worker, const Payload& reply) const;
  virtual void step(WorkerHost& worker) const;
  /// The simulator times a window before it runs, so it must know this in advance.
  virtual bool may_end_windows() const { return false; }
  /// What to send after a window. The tensors must not be changed afterwards.
  virtual Payload commit(WorkerHost& worker) const;
  /// Under CompressionUse::tracked: what the server will make of that commit's tensor.
  virtual void on_sent(WorkerHost& /*worker*/, const Payload& /*arriving*/) const {}

  virtual Verdict on_commit(ServerHost& server, const Commit& commit) const;
  /// Follows every commit, timer and message, and every worker joining, finishing or being lost.
  virtual void on_change(ServerHost& /*server*/) const {}
  virtual void on_timer(ServerHost& /*server*/, std::int64_t /*tag*/) const {}
  virtual void on_message(ServerHost& /*server*/, int /*from*/, int /*to*/,
                          const Payload& /*payload*/) const {}
  /// The budget is spent: flush what is held.
  virtual void on_finish(ServerHost& /*server*/) const {}
  /// A refused worker is asked about again after each change, other than a commit being held.
  virtual bool may_read(const ServerHost& /*server*/, int /*worker*/) const { return true; }
  /// If so, a refused worker is asked about only when the rule wakes it. That keeps the cost of a
  /// commit from growing with the workers that wait.
  virtual bool wakes_readers() const { return false; }
  /// What a pull returns. It must not be changed afterwards.
  virtual Tensor read(const ServerHost& server, int /*worker*/) const { return server.centre(); }
  /// Answers a worker's commit in place of read(). The tensors must not be changed afterwards. A
  /// worker that starts, or has missed a reply, gets read() and first_store() instead.
  virtual std::optional<Payload> reply(const ServerHost& /*server*/, int /*worker*/) const {
    return std::nullopt;
  }
  /// Copied into such a worker's store.
  virtual TensorStore first_store(const ServerHost& /*server*/, int /*worker*/) const { return {}; }
  /// The weights of an ensemble, whose predictions are evaluated instead of the centre's.
  virtual std::vector<Tensor> members(const ServerHost& /*server*/) const { return {}; }

  /// Whether every live worker takes one window in each round.
  virtual bool synchronous() const { return false; }
  virtual Footprint footprint(int /*workers*/) const { return {}; }
  /// How many commits take_held() gives it in a whole round or buffer; 0 if it holds none. Under an
  /// `aggregator`, each of them has the aggregate for its tensor.
  virtual std::int64_t round_size(int /*workers*/) const { return 0; }

  /// Whether every window begins with a copy of the centre, so that a worker needs no replica in
  /// between. Registering a rule finds that out from the hooks that it overrides.
  bool pull_replaces_replica = false;
};

/// A synchronous rule: holds commits, and their workers' pulls, until every live worker has sent.
class BarrierRule : public Rule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override;
  void on_change(ServerHost& server) const override;
  void on_finish(ServerHost& server) const override;
  bool may_read(const ServerHost& server, int worker) const override;
  bool synchronous() const override { return true; }
  Footprint footprint(int workers) const override;
  std::int64_t round_size(int workers) const override { return workers; }

 protected:
  /// `round` is never empty. It is short of some workers when the budget ends inside a round.
  virtual void on_round(ServerHost& server, const std::vector<Commit>& round) const = 0;
};

/// The worker's half of a rule that commits one batch's gradient. Such a rule takes no window.
template <class ServerHalf>
class SendsGradients : public ServerHalf {
 public:
  void step(WorkerHost& worker) const override {
    worker.store()["gradient"] = worker.gradient(worker.replica());
  }

  Payload commit(WorkerHost& worker) const override {
    return {.kind = Payload::Kind::gradient, .tensor = worker.store().extract("gradient").mapped()};
  }
};

}  // namespace parasol
