#include "actors/nodes/member_clock.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "optimizers/runtime/exceptions.hpp"

namespace parasol {
namespace {

/// Up to this, asking for a replica would cost more than sending it along.
constexpr std::size_t small_replica_bytes = 1024;

}  // namespace

Ending loss_of_head(const std::string& reason) {
  return {.status = Status::failed, .reason = "lost the head: " + reason};
}

MemberClock::MemberClock(const Stage& stage, const Cluster& cluster, ActorSystem& system,
                         Mailroom& mailroom, LinkId head, const note::Setup& setup,
                         std::function<int()> pending_signal)
    : NodeClock(stage, cluster, system, mailroom, setup.node),
      mailroom_(mailroom),
      setup_(setup),
      pending_signal_(std::move(pending_signal)) {
  add_link(0, head);
  mailroom_.set_listener(this);
}

MemberClock::~MemberClock() { mailroom_.set_listener(nullptr); }

Ending MemberClock::serve() {
  Control& control = stage().control;
  const auto failed = [&] { return control.ending().status == Status::failed; };
  while (true) {
    wait_until([&] { return go_ || failed(); });
    if (ending_ || failed()) break;
    go_ = false;
    control.carry_on();
    set_in_motion();
    attend();
    keep_moving();
    come_to_rest();
    if (ending_ || failed()) break;

    for (const auto& [node, link] : links()) {
      if (node != 0) tell(node, note::Flush{});
    }
    wait_until([&] {
      return std::ranges::all_of(links(),
                                 [&](auto& link) { return flushed_.contains(link.first); });
    });
    hand_back();
  }
  if (!ending_) tell(0, control.ending());
  wait_until([] { return false; });
  return *ending_;
}

void MemberClock::wait_until(const std::function<bool()>& condition) {
  while (!ending_ && !condition()) attend_for(0.05);
}

void MemberClock::attend_for(double seconds) {
  if (const int signal = pending_signal_(); signal != 0 && !std::exchange(signalled_, true)) {
    tell(0, interrupted_by(signal));
    // Before its first plan a node holds nothing, and nobody waits for it.
    if (placement().shards.empty()) ending_ = interrupted_by(signal);
  }
  // A note may wait on further ones, so each is taken only once the last is dealt with.
  for (auto arrival = mailroom_.next(seconds); arrival; arrival = mailroom_.next(0)) {
    try {
      if (const auto* closed = std::get_if<note::Closed>(&arrival->note)) {
        on_closed(arrival->link, closed->reason);
      } else {
        handle(node_at(arrival->link), arrival->note);
      }
    } catch (...) {
      stage().control.fail_with_current_exception("server");
    }
  }
  if (rest_ || ending_) stage().control.request_halt();
}

void MemberClock::on_closed(LinkId link, const std::string& reason) {
  const int node = remove_link(link);
  greeted_.erase(node);
  if (node == 0 && !ending_) ending_ = loss_of_head(reason);
  if (node > 0) tell(0, note::Trouble{node, reason});
}

void MemberClock::handle(int node, Note& note) {
  if (std::holds_alternative<note::Flush>(note)) flushed_.insert(node);
  if (std::holds_alternative<note::Done>(note)) greeted_.erase(node);
  if (node != 0) return;

  if (const auto* order = std::get_if<Order>(&note)) {
    follow(*order);
  } else if (const auto* want = std::get_if<note::WantSlice>(&note)) {
    tell(0, note::Wanted{shards_.at(want->shard).state().centre});
  } else if (auto* copy = std::get_if<note::WorkerCopy>(&note)) {
    stage().worker(copy->worker) =
        Worker(stage().training, copy->worker, std::move(copy->state), std::move(copy->replica));
  } else if (auto* shard = std::get_if<note::ShardCopy>(&note)) {
    shards_.try_emplace(shard->shard, stage().training, shard->shard, std::move(shard->state));
  } else if (auto* event = std::get_if<Event>(&note)) {
    carried_.push_back(std::move(*event));
  } else if (const auto* plan = std::get_if<note::Plan>(&note)) {
    carry_out(*plan);
  } else if (std::holds_alternative<note::Go>(note)) {
    go_ = true;
  } else if (std::holds_alternative<note::Rest>(note)) {
    rest_ = true;
  } else if (std::holds_alternative<note::Gather>(note)) {
    for (const Worker& worker : stage().workers) {
      const int id = worker.job()->worker();
      if (hosts(id)) tell(0, note::WorkerCopy{id, worker.state(), worker.job()->state()});
    }
    tell(0, note::Done{});
  } else if (const auto* ending = std::get_if<Ending>(&note)) {
    ending_ = *ending;
  }
}

void MemberClock::carry_out(const note::Plan& plan) {
  set_placement(plan.placement);
  for (int id = 0; id < stage().training.workers(); ++id) {
    if (!hosts(id)) stage().worker(id) = Worker(stage().training, id);
  }
  {
    const std::scoped_lock lock(mutex_);
    shelf_.clear();
  }
  restore({.now = plan.now, .events = std::exchange(carried_, {})});
  connect(plan);
  wait_until([&] { return greeted_.empty(); });
  tell(0, note::Done{});
}

void MemberClock::connect(const note::Plan& plan) {
  const auto open = links();
  for (const auto& [node, address] : plan.addresses) {
    const bool needed = stage().training.peer || shard_nodes().contains(node) ||
                        shard_nodes().contains(setup_.node);
    if (node >= setup_.node || !needed || open.contains(node)) continue;
    try {
      const LinkId link =
          mailroom_.board().adopt(dial(Address::parse(address), setup_.timeout / 2));
      add_link(node, link);
      mailroom_.board().trust(link, setup_.largest_parcel);
      mailroom_.send(link, note::Hello{.build = "", .token = setup_.secret, .node = setup_.node});
      greeted_.insert(node);
    } catch (const std::runtime_error& error) {
      tell(0,
           note::Trouble{node, fmt::format("at {}: {}; see --advertise", address, error.what())});
    }
  }
}

void MemberClock::follow(const Order& order) {
  std::optional<Push> push;
  if (order.kind == Input::commit) {
    const std::int64_t life = shards_.begin()->second.state().roster[order.worker].life;
    const std::scoped_lock lock(mutex_);
    push = std::move(held_.at({order.worker, life}));
    // Any earlier ones belong to windows that were restarted.
    held_.erase(held_.lower_bound({order.worker, 0}), held_.upper_bound({order.worker, life}));
  }
  std::vector<ShardTally> tallies;
  follow_together(stage().training, shards_, order, push ? &*push : nullptr, *this, tallies);
  tell(0, tallies);
}

void MemberClock::hand_back() {
  for (const Event& event : take_events()) tell(0, event);
  const std::scoped_lock lock(mutex_);
  for (auto& [key, push] : std::exchange(held_, {})) tell(0, Event{0, std::move(push)});
  for (auto& [index, shard] : std::exchange(shards_, {})) {
    tell(0, note::ShardCopy{index, std::move(shard.state())});
  }
  tell(0, note::Done{});
  flushed_.clear();
  rest_ = false;
}

bool MemberClock::intercept(Arrival& arrival) {
  Note& note = arrival.note;
  if (std::holds_alternative<note::Closed>(note)) return false;
  if (node_at(arrival.link) < 0) {
    const auto* hello = std::get_if<note::Hello>(&note);
    if (hello == nullptr || hello->token != setup_.secret || hello->node <= 0) {
      throw WireError("it is no node of this run");
    }
    add_link(hello->node, arrival.link);
    mailroom_.board().trust(arrival.link, setup_.largest_parcel);
    mailroom_.send(arrival.link, note::Done{});
  } else if (auto* message = std::get_if<Message>(&note)) {
    receive(std::move(*message));
  } else if (const auto* want = std::get_if<note::WantReplica>(&note)) {
    const std::scoped_lock lock(mutex_);
    tell(0, note::Wanted{shelf_.at({want->worker, want->number})});
  } else if (const auto* entered = std::get_if<note::Entered>(&note)) {
    allow_steps(entered->worker, entered->steps);
    const std::scoped_lock lock(mutex_);
    shelf_.erase(shelf_.lower_bound({entered->worker, 0}),
                 shelf_.lower_bound({entered->worker, entered->number}));
  } else {
    return false;
  }
  return true;
}

void MemberClock::receive_for_server(Message message) {
  Push& push = std::get<Push>(message);
  const note::Held held{push.worker, push.life};
  const std::scoped_lock lock(mutex_);
  held_[{held.worker, held.life}] = std::move(push);
  tell(0, held);
}

void MemberClock::on_leaving(Account& account) {
  if (!account.moved || account.replica.nbytes() <= small_replica_bytes) return;
  const std::scoped_lock lock(mutex_);
  shelf_[{account.worker, account.number}] = std::exchange(account.replica, {});
}

}  // namespace parasol
