#include "actors/nodes/head_clock.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace parasol {

using NodeStage = Reception::Node::Stage;

HeadClock::HeadClock(const Stage& stage, const Cluster& cluster, ActorSystem& system,
                     Reception& reception)
    : NodeClock(stage, cluster, system, reception.mailroom(), 0),
      reception_(reception),
      server_(*stage.server),
      history_(reception.invitation().history) {
  server_.set_remote(this);
  reception_.mailroom().set_listener(this);
}

HeadClock::~HeadClock() { reception_.mailroom().set_listener(nullptr); }

void HeadClock::run_until_halted() {
  attend();
  bury();
  if (stage().control.ending().status != Status::running) return;
  set_out();
  try {
    attend();
    keep_moving();
  } catch (...) {
    stage().control.fail_with_current_exception();
  }
  come_to_rest();
  if (stage().control.ending().status == Status::failed) broken_ = true;
  if (!broken_) call_in();
  bury();
}

void HeadClock::set_out() {
  const Placement before = placement();
  note::Plan plan{.placement = regroup(), .addresses = {}, .now = save().now};
  for (const auto& [id, node] : reception_.nodes()) {
    if (node.stage == NodeStage::active) plan.addresses[id] = node.address;
  }
  set_placement(plan.placement);
  const std::vector<int>& needed = stage().training.peer ? placement().workers : placement().shards;
  set_vital({needed.begin(), needed.end()});

  for (int id = 0; id < stage().training.workers(); ++id) {
    if (hosts(id)) continue;
    Worker& worker = stage().worker(id);
    if (node_of(id) != before.workers[static_cast<std::size_t>(id)]) {
      tell(node_of(id), note::WorkerCopy{id, worker.state(), worker.job()->state()});
    }
    worker = Worker(stage().training, id);
  }
  gathered_ = false;
  for (int shard = 1; shard < stage().training.servers; ++shard) {
    const int node = placement().shards[static_cast<std::size_t>(shard)];
    if (node == 0) continue;
    tell(node, note::ShardCopy{shard, std::move(server_.shards().extract(shard).mapped().state())});
  }

  ClockState own{.now = plan.now};
  std::vector<Message> for_server;
  for (Event& event : take_events()) {
    if (!goes_to_worker(event.message)) {
      for_server.push_back(std::move(event.message));
    } else if (const int node = node_of(worker_of(event.message)); node == 0) {
      own.events.push_back(std::move(event));
    } else {
      tell(node, event);
    }
  }
  restore(std::move(own));
  sequencer_ = Sequencer(server_.state().roster, static_cast<int>(shard_nodes().size()) - 1,
                         [this](Message message) { post(std::move(message)); });

  for (const auto& [node, address] : plan.addresses) tell(node, plan);
  await_nodes();
  spread_ = true;
  for (Message& message : for_server) send(std::move(message));
  for (const auto& [node, address] : plan.addresses) tell(node, note::Go{});
  set_in_motion();
}

void HeadClock::call_in() {
  for (const auto& [node, link] : links()) {
    tell(node, note::Rest{});
    tell(node, note::Flush{});
  }
  await_nodes();
  spread_ = false;
  if (broken_) return;

  ClockState state{.now = save().now, .events = take_events()};
  for (Message& message : sequencer_.drain()) state.events.push_back({0, std::move(message)});
  make_whole(state.events);
  restore(std::move(state));
  if (!stage().training.peer) set_vital({});
}

void HeadClock::make_whole(std::vector<Event>& events) {
  std::multimap<WorkerLife, Push> slices;
  for (Event& event : std::exchange(handed_back_, {})) {
    if (auto* push = std::get_if<Push>(&event.message)) {
      slices.emplace(WorkerLife(push->worker, push->life), std::move(*push));
    } else {
      events.push_back(std::move(event));
    }
  }
  // The shards have let go of a restarted worker's slices.
  std::erase_if(events, [&](const Event& event) {
    const auto* push = std::get_if<Push>(&event.message);
    return push != nullptr && push->life != server_.state().roster[push->worker].life;
  });
  server_.fetch_replicas();
  for (Event& event : events) {
    if (auto* push = std::get_if<Push>(&event.message)) {
      const auto [first, last] = slices.equal_range({push->worker, push->life});
      for (auto part = first; part != last; ++part) {
        for (std::size_t i = 0; i < push->rest.size(); ++i) {
          if (part->second.rest.at(i).tensor.defined()) push->rest[i] = part->second.rest[i];
        }
      }
    } else if (auto* account = std::get_if<Account>(&event.message)) {
      if (!account->moved || account->replica.defined()) continue;
      account->replica = fetch_replica(account->worker, account->number);
    }
  }
}

bool HeadClock::gather() {
  if (broken_) return false;
  if (!std::exchange(gathered_, true)) {
    for (const auto& [node, link] : links()) tell(node, note::Gather{});
    await_nodes();
    bury();
  }
  return !broken_;
}

void HeadClock::await_nodes() {
  for (const auto& [id, node] : reception_.nodes()) {
    if (node.stage == NodeStage::active) awaited_.insert(id);
  }
  while (!awaited_.empty() && !broken_) {
    reception_.attend(0.1, [this](int node, Note& note) { handle(node, note); });
    std::erase_if(awaited_,
                  [&](int id) { return reception_.nodes().at(id).stage == NodeStage::lost; });
  }
}

void HeadClock::attend() {
  reception_.attend(0, [this](int node, Note& note) { handle(node, note); });
  const bool changed = std::ranges::any_of(reception_.nodes(), [](const auto& node) {
    return node.second.stage == NodeStage::ready || node.second.stage == NodeStage::lost;
  });
  if (spread_ && (changed || !leaving_.empty())) stage().control.request_halt();
}

void HeadClock::handle(int node, Note& note) {
  if (std::holds_alternative<note::Done>(note)) {
    awaited_.erase(node);
  } else if (auto* event = std::get_if<Event>(&note)) {
    handed_back_.push_back(std::move(*event));
  } else if (auto* shard = std::get_if<note::ShardCopy>(&note)) {
    server_.shards().try_emplace(shard->shard, stage().training, shard->shard,
                                 std::move(shard->state));
  } else if (auto* copy = std::get_if<note::WorkerCopy>(&note)) {
    stage().worker(copy->worker) =
        Worker(stage().training, copy->worker, std::move(copy->state), std::move(copy->replica));
  } else if (const auto* trouble = std::get_if<note::Trouble>(&note)) {
    on_trouble(node, *trouble);
  } else if (const auto* ending = std::get_if<Ending>(&note)) {
    on_ending(node, *ending);
  }
}

Attributes HeadClock::measurements() const {
  Attributes attributes = RealClock::measurements();
  attributes["membership"] = history_;
  attributes["node_threads"] = node_threads_;
  return attributes;
}

void HeadClock::send(Message message) {
  if (spread_) return NodeClock::send(std::move(message));
  post(std::move(message));
}

void HeadClock::acknowledge(const Account& account, std::int64_t steps) {
  if (hosts(account.worker)) return allow_steps(account.worker, steps);
  if (!account.moved && account.steps.empty()) return;
  tell(node_of(account.worker),
       note::Entered{account.worker, steps, account.moved ? account.number : 0});
}

bool HeadClock::intercept(Arrival& arrival) {
  const int node = node_at(arrival.link);
  if (node < 0) return false;
  Note& note = arrival.note;
  if (auto* message = std::get_if<Message>(&note)) {
    receive(std::move(*message));
  } else if (const auto* held = std::get_if<note::Held>(&note)) {
    const std::scoped_lock lock(sequencer_mutex_);
    sequencer_.held({held->worker, held->life});
  } else if (std::holds_alternative<std::vector<ShardTally>>(note) ||
             std::holds_alternative<note::Wanted>(note)) {
    const std::scoped_lock lock(answers_mutex_);
    answers_.push_back(std::move(note));
    answered_.notify_all();
  } else {
    // The server may be waiting for this node, and the session for the server.
    const auto* ending = std::get_if<Ending>(&note);
    if (ending != nullptr && ending->status == Status::failed) {
      break_off(fmt::format("on {}, {}", name_of_node(node), ending->reason));
    } else if (const auto* closed = std::get_if<note::Closed>(&note)) {
      remove_link(arrival.link);
      if (is_vital(node)) break_off(loss_of(node, closed->reason));
    }
    return false;
  }
  return true;
}

void HeadClock::receive_for_server(Message message) {
  const std::scoped_lock lock(sequencer_mutex_);
  sequencer_.add(std::move(message));
}

void HeadClock::break_off(const std::string& reason) {
  end({.status = Status::failed, .reason = reason});
  const std::scoped_lock lock(answers_mutex_);
  broken_ = true;
  answered_.notify_all();
}

Note HeadClock::await_answer() {
  std::unique_lock lock(answers_mutex_);
  answered_.wait(lock, [&] { return !answers_.empty() || broken_; });
  if (broken_) throw std::runtime_error("a node that it needs is gone");
  Note answer = std::move(answers_.front());
  answers_.pop_front();
  return answer;
}

void HeadClock::announce(const Order& order) {
  for (const int node : shard_nodes()) tell(node, order);
}

void HeadClock::collect(std::vector<ShardTally>& tallies) {
  while (std::ssize(tallies) < stage().training.servers) {
    const auto more = std::get<std::vector<ShardTally>>(await_answer());
    tallies.insert(tallies.end(), more.begin(), more.end());
  }
}

Tensor HeadClock::fetch_slice(int shard) {
  tell(placement().shards.at(static_cast<std::size_t>(shard)), note::WantSlice{shard});
  return std::get<note::Wanted>(await_answer()).tensor;
}

Tensor HeadClock::fetch_replica(int worker, std::int64_t number) {
  tell(node_of(worker), note::WantReplica{worker, number});
  return std::get<note::Wanted>(await_answer()).tensor;
}

}  // namespace parasol
