#pragma once

// The interface of an update rule: a worker half and a server half, in plain tensor maths.
//
// A rule object holds settings only and is shared by all threads. Whatever changes goes into a
// host's store(), which is how checkpoints and replay work without the rule's help. A tensor that
// a rule receives is shared: never change it in place.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/kernels/flat_maths.hpp"
#include "optimizers/random.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// What a worker's half sends.
struct Payload {
  enum class Kind : std::uint8_t { delta, gradient, weights };

  Kind kind = Kind::delta;
  Tensor tensor;
  TensorStore more_tensors{};
  std::map<std::string, double> scalars{};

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
  /// As of the last pull.
  virtual int live_workers() const = 0;
  /// A stream of its own for each worker and step.
  virtual RandomStream random() const = 0;
  /// The worker's own weights, flat. Change them in place.
  virtual Tensor& replica() = 0;
  /// The centre that was pulled last.
  virtual const Tensor& pulled() const = 0;
  virtual TensorStore& store() = 0;
  /// Steps completed in this window.
  virtual std::int64_t steps() const = 0;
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
  /// Present, and not retired.
  virtual bool is_live(int worker) const = 0;
  virtual int live_workers() const = 0;
  /// The size of the worker's part of the data; 1 for an analytic problem.
  virtual std::int64_t examples_of(int worker) const = 0;
  /// Not counting the one being handled by on_commit().
  virtual std::int64_t commits_of(int worker) const = 0;
  /// The staleness that the worker's window has reached so far; 0 if it is not at work on one.
  virtual std::int64_t staleness_of(int worker) const = 0;
  /// Makes a worker drop its window, its replica and its store, and pull again. It repeats the
  /// window's batches. Does nothing to a worker that is not at work.
  virtual void restart(int worker) = 0;
  /// Seconds on the run's clock.
  virtual double time() const = 0;
  /// The scheduled learning rate, not counting the samples that are held or being committed.
  virtual double lr() const = 0;
  virtual TensorStore& store() = 0;
  virtual const TensorStore& store() const = 0;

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

  /// Takes in the centre that was pulled before a window. The very first is always copied.
  virtual void on_pull(WorkerHost& worker) const;
  virtual void step(WorkerHost& worker) const;
  /// The simulator times a window before it runs, so it must know this in advance.
  virtual bool may_end_windows() const { return false; }
  /// What to send after a window. The tensors must not be changed afterwards.
  virtual Payload commit(WorkerHost& worker) const;

  virtual Verdict on_commit(ServerHost& server, const Commit& commit) const;
  /// Follows every commit, and every worker joining, finishing or being lost.
  virtual void on_change(ServerHost& /*server*/) const {}
  /// The budget is spent: flush what is held.
  virtual void on_finish(ServerHost& /*server*/) const {}
  /// A refused worker is asked about again after each change, other than a commit being held.
  virtual bool may_read(const ServerHost& /*server*/, int /*worker*/) const { return true; }
  /// What a pull returns. It must not be changed afterwards.
  virtual Tensor read(const ServerHost& server, int /*worker*/) const { return server.centre(); }
  /// The weights of an ensemble, whose predictions are evaluated instead of the centre's.
  virtual std::vector<Tensor> members(const ServerHost& /*server*/) const { return {}; }

  /// Whether every live worker takes one window in each round.
  virtual bool synchronous() const { return false; }
  virtual Footprint footprint(int /*workers*/) const { return {}; }
};

/// A synchronous rule: holds commits, and their workers' pulls, until every live worker has sent.
class BarrierRule : public Rule {
 public:
  Verdict on_commit(ServerHost& server, const Commit& commit) const override;
  void on_change(ServerHost& server) const override;
  void on_finish(ServerHost& server) const final;
  bool may_read(const ServerHost& server, int worker) const final;
  bool synchronous() const override { return true; }
  Footprint footprint(int workers) const override;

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
