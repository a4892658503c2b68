#include "actors/distributed/member_node.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "actors/executors/topology.hpp"
#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// Up to this, asking for a replica would cost more than sending it along.
constexpr std::size_t small_replica_bytes = 1024;

}  // namespace

StopReason loss_of_head(const std::string& reason) {
  return {.status = Status::failed, .reason = "lost the head: " + reason};
}

MemberNode::MemberNode(const ExecutorContext& run, ActorSystem& system, Inbox& inbox, LinkId head,
                       const node_message::Setup& setup, std::function<int()> pending_signal)
    : run_(run),
      inbox_(inbox),
      links_(inbox),
      router_(links_, setup.node, run.training.workers(),
              {.worker = [this](Message message) { scheduler_.post(std::move(message)); },
               .server = [this](Message message) { hold_slices(std::move(message)); }}),
      setup_(setup),
      pending_signal_(std::move(pending_signal)),
      scheduler_(run, system, *this, nullptr) {
  links_.add(0, head);
  inbox_.set_listener(this);
}

MemberNode::~MemberNode() { inbox_.set_listener(nullptr); }

StopReason MemberNode::serve() {
  Control& control = run_.control;
  const auto failed = [&] { return control.stop_reason().status == Status::failed; };
  while (true) {
    wait_until([&] { return go_ || failed(); });
    if (stop_ || failed()) break;
    go_ = false;
    control.carry_on();
    scheduler_.resume();
    poll();
    scheduler_.wait_for_halt([this] { poll(); });
    scheduler_.quiesce();
    if (stop_ || failed()) break;

    for (const auto& [node, link] : links_.all()) {
      if (node != 0) links_.tell(node, node_message::Flush{});
    }
    wait_until([&] {
      return std::ranges::all_of(links_.all(),
                                 [&](auto& link) { return flushed_.contains(link.first); });
    });
    hand_back();
  }
  if (!stop_) links_.tell(0, control.stop_reason());
  wait_until([] { return false; });
  return *stop_;
}

void MemberNode::wait_until(const std::function<bool()>& condition) {
  while (!stop_ && !condition()) poll(0.05);
}

void MemberNode::poll(double seconds) {
  if (const int signal = pending_signal_(); signal != 0 && !std::exchange(signalled_, true)) {
    links_.tell(0, interrupted_by(signal));
    // Before its first plan a node holds nothing, and nobody waits for it.
    if (router_.placement().shards.empty()) stop_ = interrupted_by(signal);
  }
  // A message may wait on further ones, so each is taken only once the last is dealt with.
  for (auto arrival = inbox_.next(seconds); arrival; arrival = inbox_.next(0)) {
    try {
      if (const auto* closed = std::get_if<node_message::Closed>(&arrival->message)) {
        on_closed(arrival->link, closed->reason);
      } else {
        handle(links_.node_at(arrival->link), arrival->message);
      }
    } catch (...) {
      run_.control.fail_with_current_exception("server");
    }
  }
  if (quiesce_ || stop_) run_.control.request_halt();
}

void MemberNode::on_closed(LinkId link, const std::string& reason) {
  const int node = links_.remove(link);
  greeted_.erase(node);
  if (node == 0 && !stop_) stop_ = loss_of_head(reason);
  if (node > 0) links_.tell(0, node_message::Trouble{node, reason});
}

void MemberNode::handle(int node, ControlMessage& message) {
  if (std::holds_alternative<node_message::Flush>(message)) flushed_.insert(node);
  if (std::holds_alternative<node_message::Done>(message)) greeted_.erase(node);
  if (node != 0) return;

  if (const auto* command = std::get_if<ShardCommand>(&message)) {
    follow(*command);
  } else if (const auto* want = std::get_if<node_message::WantSlice>(&message)) {
    links_.tell(0, node_message::Wanted{shards_.at(want->shard).state().centre});
  } else if (auto* copy = std::get_if<node_message::WorkerCopy>(&message)) {
    run_.worker(copy->worker).restore(std::move(copy->state), std::move(copy->replica));
  } else if (auto* shard = std::get_if<node_message::ShardCopy>(&message)) {
    shards_.try_emplace(shard->shard, run_.training, shard->shard, std::move(shard->state));
  } else if (auto* event = std::get_if<Event>(&message)) {
    carried_.push_back(std::move(*event));
  } else if (const auto* plan = std::get_if<node_message::Plan>(&message)) {
    carry_out(*plan);
  } else if (std::holds_alternative<node_message::Go>(message)) {
    go_ = true;
  } else if (std::holds_alternative<node_message::Quiesce>(message)) {
    quiesce_ = true;
  } else if (std::holds_alternative<node_message::Gather>(message)) {
    for (const auto& worker : run_.workers) {
      if (!hosts(worker->id())) continue;
      links_.tell(0,
                  node_message::WorkerCopy{worker->id(), worker->state(), worker->job()->state()});
    }
    links_.tell(0, node_message::Done{});
  } else if (const auto* stop = std::get_if<StopReason>(&message)) {
    stop_ = *stop;
  }
}

void MemberNode::carry_out(const node_message::Plan& plan) {
  router_.set_placement(plan.placement);
  for (int id = 0; id < run_.training.workers(); ++id) {
    if (!hosts(id)) run_.worker(id).restore();
  }
  {
    const std::scoped_lock lock(mutex_);
    replicas_.clear();
  }
  scheduler_.restore({.now = plan.now, .events = std::exchange(carried_, {})});
  connect(plan);
  wait_until([&] { return greeted_.empty(); });
  links_.tell(0, node_message::Done{});
}

void MemberNode::connect(const node_message::Plan& plan) {
  const auto open = links_.all();
  for (const auto& [node, address] : plan.addresses) {
    const bool needed = Topology::of(run_.training).is_decentralised() ||
                        router_.shard_nodes().contains(node) ||
                        router_.shard_nodes().contains(setup_.node);
    if (node >= setup_.node || !needed || open.contains(node)) continue;
    try {
      const LinkId link =
          inbox_.transport().adopt(dial(Address::parse(address), setup_.timeout / 2));
      links_.add(node, link);
      inbox_.transport().trust(link, setup_.largest_packet);
      inbox_.send(link,
                  node_message::Hello{.build = "", .token = setup_.secret, .node = setup_.node});
      greeted_.insert(node);
    } catch (const std::runtime_error& error) {
      links_.tell(0, node_message::Trouble{
                         node, fmt::format("at {}: {}; see --advertise", address, error.what())});
    }
  }
}

void MemberNode::follow(const ShardCommand& command) {
  std::optional<Push> push;
  if (command.kind == Input::commit) {
    const std::int64_t generation =
        shards_.begin()->second.state().workers[command.worker].generation;
    const std::scoped_lock lock(mutex_);
    push = std::move(held_.at({command.worker, generation}));
    // Any earlier ones belong to windows that were restarted.
    held_.erase(held_.lower_bound({command.worker, 0}),
                held_.upper_bound({command.worker, generation}));
  }
  std::vector<ShardAck> acks;
  follow_together(run_.training, shards_, command, push ? &*push : nullptr, scheduler_, acks);
  links_.tell(0, acks);
}

void MemberNode::hand_back() {
  for (const Event& event : scheduler_.take_state().events) links_.tell(0, event);
  const std::scoped_lock lock(mutex_);
  for (auto& [key, push] : std::exchange(held_, {})) links_.tell(0, Event{0, std::move(push)});
  for (auto& [index, shard] : std::exchange(shards_, {})) {
    links_.tell(0, node_message::ShardCopy{index, std::move(shard.state())});
  }
  links_.tell(0, node_message::Done{});
  flushed_.clear();
  quiesce_ = false;
}

bool MemberNode::intercept(Arrival& arrival) {
  ControlMessage& message = arrival.message;
  if (std::holds_alternative<node_message::Closed>(message)) return false;
  if (links_.node_at(arrival.link) < 0) {
    const auto* hello = std::get_if<node_message::Hello>(&message);
    if (hello == nullptr || hello->token != setup_.secret || hello->node <= 0) {
      throw WireError("it is no node of this run");
    }
    links_.add(hello->node, arrival.link);
    inbox_.transport().trust(arrival.link, setup_.largest_packet);
    inbox_.send(arrival.link, node_message::Done{});
  } else if (auto* for_actor = std::get_if<Message>(&message)) {
    router_.receive(std::move(*for_actor));
  } else if (const auto* want = std::get_if<node_message::WantReplica>(&message)) {
    const std::scoped_lock lock(mutex_);
    links_.tell(0, node_message::Wanted{replicas_.at({want->worker, want->number})});
  } else if (const auto* logged = std::get_if<node_message::Logged>(&message)) {
    scheduler_.allow_steps(logged->worker, logged->steps);
    const std::scoped_lock lock(mutex_);
    replicas_.erase(replicas_.lower_bound({logged->worker, 0}),
                    replicas_.lower_bound({logged->worker, logged->number}));
  } else {
    return false;
  }
  return true;
}

void MemberNode::hold_slices(Message message) {
  Push& push = std::get<Push>(message);
  const node_message::Held held{push.worker, push.generation};
  const std::scoped_lock lock(mutex_);
  held_[{held.worker, held.generation}] = std::move(push);
  links_.tell(0, held);
}

void MemberNode::send(Message message) {
  auto* event = std::get_if<PeerEvent>(&message);
  if (event != nullptr && event->moved && event->replica.nbytes() > small_replica_bytes) {
    const std::scoped_lock lock(mutex_);
    replicas_[{event->worker, event->number}] = std::exchange(event->replica, {});
  }
  router_.send(std::move(message));
}

}  // namespace parasol
