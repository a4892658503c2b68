// The interface of a peer: an optimizer without a server, whose workers write to each other.
//
// Like a rule, a peer object holds settings only, and a tensor that it receives or sends is never
// changed. The host computes one gradient at a time, and begins the next at end_step(). In a window
// of several steps, all gradients but the last go to local_step().
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "optimizers/rule.hpp"

namespace parasol {

using Numbers = std::map<std::string, double, std::less<>>;

/// A message between peers. Those from one to another arrive in the order of their sending.
struct Letter {
  Tensor tensor{};
  /// Labels and counts. Like a packet's header, they do not count as payload.
  Numbers numbers{};
};

class PeerHost {
 public:
  virtual ~PeerHost() = default;

  virtual int worker() const = 0;
  virtual int workers() const = 0;
  virtual const Tensor& replica() const = 0;
  /// `weights` must not be changed afterwards. This is allowed while a gradient is computed.
  virtual void set_replica(Tensor weights) = 0;
  /// Sets it to replica + scale * delta.
  void add(const Tensor& delta, double scale = 1) {
    set_replica(kernels::scaled_sum(replica(), delta, scale));
  }
  /// One step of the run's optimizer on the replica, with the gradient in hand or one made from it.
  /// The schedule follows the samples of all peers, as far as messages have told of them.
  virtual void optimizer_step(const Tensor& gradient) = 0;
  /// For peers that step together, and need the same rate: `samples` is what all of them process
  /// in this step.
  virtual void optimizer_step(const Tensor& gradient, std::int64_t samples) = 0;
  /// The scheduled learning rate of the next optimizer_step().
  virtual double lr() const = 0;

  /// Whether a gradient is being computed. If not, one is in hand or the budget is spent.
  virtual bool computing() const = 0;
  /// The gradient in hand, from on_gradient() until end_step(). Otherwise without a tensor.
  virtual const Tensor& gradient() const = 0;
  /// The size of that gradient's batch, or 0.
  virtual std::int64_t samples() const = 0;
  /// As Commit::labels, for that batch.
  virtual double labels() const = 0;
  /// Logs the step as a commit, and begins the next gradient at the replica as it is then.
  virtual void end_step() = 0;

  /// False from a crash until the peer returns, with the mean of the others' replicas. Meanwhile it
  /// has no gradients, but still gets letters. Its answers stand for the senders' time-outs, and
  /// must have no tensor.
  virtual bool present() const = 0;
  /// How often it has crashed. That clears store() and moments(), but not numbers().
  virtual std::int64_t crashes() const = 0;

  virtual void send(int to, Letter letter) = 0;
  /// A tensor like the replica, as the run's compressor sends it; without one, as it is.
  virtual Tensor pack(const Tensor& values, const RandomStream& random) const = 0;
  /// What that stands for. A compressor that is right on average is shrunk by 1 + its variance.
  virtual Tensor unpack(const Tensor& packed) const = 0;
  virtual TensorStore& store() = 0;
  virtual Numbers& numbers() = 0;
  /// One of numbers(), or 0.
  virtual double number(std::string_view name) const = 0;
  /// A stream of its own for each worker and step.
  virtual RandomStream random() const = 0;
  /// The same stream on every peer, for one `round`.
  virtual RandomStream shared_random(std::int64_t round) const = 0;
  virtual const Layers& layers() const = 0;
  /// The local optimizer's, by name. Change them in place, or clear them.
  virtual TensorStore& moments() = 0;
};

class Peer {
 public:
  virtual ~Peer() = default;

  /// Throws InputError if the settings do not fit this many workers.
  virtual void check(int /*workers*/) const {}
  /// Once, before the run. It may throw likewise.
  virtual void fit_to(const RunFacts& /*run*/) {}
  virtual void local_step(PeerHost& peer) const { peer.optimizer_step(peer.gradient()); }
  virtual void on_gradient(PeerHost& peer) const = 0;
  virtual void on_crash(PeerHost& /*peer*/) const {}
  /// A refused message waits, and is offered again after each hook. Later ones from its sender wait
  /// behind it.
  virtual bool accepts(const PeerHost& /*peer*/, int /*from*/, const Letter& /*letter*/) const {
    return true;
  }
  virtual void on_letter(PeerHost& peer, int from, const Letter& letter) const = 0;
  /// Whether all exchange after their gradients and before the next, so that none is stale.
  virtual bool synchronous() const { return false; }
  /// Of its mixing matrix, for the run file.
  virtual std::optional<double> spectral_gap() const { return std::nullopt; }
  /// Only `per_worker` counts. It includes messages under way.
  virtual Footprint footprint(int /*workers*/) const { return {.per_worker = 2}; }
};

/// The rule that a peer's jobs run: it commits the gradient at the weights that it is handed.
std::unique_ptr<Rule> make_gradient_taker();

}  // namespace parasol
