#include "experiments/contract/watch.hpp"

#include <memory>
#include <string_view>

namespace parasol {
namespace {

class WatchedRule final : public Rule {
 public:
  WatchedRule(std::shared_ptr<const Rule> inner, TensorWatch& watch)
      : inner_(std::move(inner)), watch_(watch) {}

  void on_pull(WorkerHost& worker) const override { inner_->on_pull(watched(worker)); }
  void step(WorkerHost& worker) const override { inner_->step(watched(worker)); }
  std::int64_t window(WorkerHost& worker) const override { return inner_->window(worker); }
  void on_reply(WorkerHost& worker, const Payload& reply) const override {
    inner_->on_reply(watched(worker), reply);
  }
  void on_sent(WorkerHost& worker, const Payload& arriving) const override {
    inner_->on_sent(watched(worker), kept(arriving, "what on_sent() is shown"));
  }
  bool synchronous() const override { return inner_->synchronous(); }
  bool may_end_windows() const override { return inner_->may_end_windows(); }
  Payload commit(WorkerHost& worker) const override {
    return kept(inner_->commit(watched(worker)),
                "a commit's tensor, after commit() has returned it");
  }

  Verdict on_commit(ServerHost& server, const Commit& commit) const override {
    return inner_->on_commit(watched(server), commit);
  }
  void on_change(ServerHost& server) const override { inner_->on_change(watched(server)); }
  void on_timer(ServerHost& server, std::int64_t tag) const override {
    inner_->on_timer(watched(server), tag);
  }
  void on_message(ServerHost& server, int from, int to, const Payload& payload) const override {
    inner_->on_message(watched(server), from, to, kept(payload, "a message between servers"));
  }
  void on_finish(ServerHost& server) const override { inner_->on_finish(watched(server)); }
  bool wakes_readers() const override { return inner_->wakes_readers(); }
  bool may_read(const ServerHost& server, int worker) const override {
    return inner_->may_read(server, worker);
  }
  Tensor read(const ServerHost& server, int worker) const override {
    Tensor weights = inner_->read(server, worker);
    watch_.keep(weights, "the centre, or what a worker has pulled");
    return weights;
  }
  std::optional<Payload> reply(const ServerHost& server, int worker) const override {
    const auto own = inner_->reply(server, worker);
    return own ? std::optional(kept(*own, "a reply's tensor, after reply() has returned it")) : own;
  }
  TensorStore first_store(const ServerHost& server, int worker) const override {
    return inner_->first_store(server, worker);
  }
  std::vector<Tensor> members(const ServerHost& server) const override {
    auto all = inner_->members(server);
    for (const Tensor& member : all) watch_.keep(member, "a tensor that members() has returned");
    return all;
  }

 private:
  Payload kept(Payload payload, const char* role) const {
    watch_.keep(payload.tensor, role);
    for (const auto& [name, tensor] : payload.more_tensors) watch_.keep(tensor, role);
    return payload;
  }
  WorkerHost& watched(WorkerHost& worker) const {
    watch_.keep(worker.pulled(), "the centre, or what a worker has pulled");
    return worker;
  }
  ServerHost& watched(ServerHost& server) const {
    watch_.keep(server.centre(), "the centre, or what a worker has pulled");
    return server;
  }

  std::shared_ptr<const Rule> inner_;
  TensorWatch& watch_;
};

class WatchedPeer final : public Peer {
 public:
  WatchedPeer(std::shared_ptr<const Peer> inner, TensorWatch& watch)
      : inner_(std::move(inner)), watch_(watch) {}

  void local_step(PeerHost& peer) const override { inner_->local_step(watched(peer)); }
  void on_gradient(PeerHost& peer) const override { inner_->on_gradient(watched(peer)); }
  void on_crash(PeerHost& peer) const override { inner_->on_crash(watched(peer)); }
  bool accepts(const PeerHost& peer, int from, const Letter& letter) const override {
    return inner_->accepts(peer, from, letter);
  }
  void on_letter(PeerHost& peer, int from, const Letter& letter) const override {
    watch_.keep(letter.tensor, "a message's tensor");
    inner_->on_letter(watched(peer), from, letter);
  }

 private:
  PeerHost& watched(PeerHost& peer) const {
    watch_.keep(peer.replica(), "peer.replica()");
    watch_.keep(peer.gradient(), "peer.gradient()");
    return peer;
  }

  std::shared_ptr<const Peer> inner_;
  TensorWatch& watch_;
};

}  // namespace

TensorWatch::TensorWatch(Training& training) {
  training.rule = std::make_shared<WatchedRule>(training.rule, *this);
  if (training.peer) training.peer = std::make_shared<WatchedPeer>(training.peer, *this);
}

void TensorWatch::keep(const Tensor& tensor, const char* role) {
  if (!tensor.defined()) return;
  const std::scoped_lock lock(mutex_);
  kept_.push_back({.tensor = tensor, .copy = tensor.contiguous().clone(), .role = role});
}

std::string TensorWatch::first_changed() const {
  const auto bytes_of = [](const Tensor& tensor) {
    return std::string_view(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
  };
  for (const auto& [tensor, copy, role] : kept_) {
    // By bits, since a NaN differs even from itself.
    const Tensor now = tensor.contiguous();
    if (bytes_of(now) != bytes_of(copy)) {
      return role;
    }
  }
  return "";
}

}  // namespace parasol
