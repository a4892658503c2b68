#include "actors/distributed/head_node.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "actors/distributed/placement.hpp"
#include "actors/executors/topology.hpp"

namespace parasol {

using NodeState = Membership::Node::State;

HeadNode::HeadNode(const ExecutorContext& run, ActorSystem& system, Server& server,
                   ShardGroup& shards, Membership& membership, std::optional<ExecutorState> saved)
    : run_(run),
      server_(server),
      shards_(shards),
      membership_(membership),
      links_(membership.links()),
      router_(links_, 0, run.training.workers(),
              {.worker = [this](Message message) { scheduler_.post(std::move(message)); },
               .server = [this](Message message) { sequence(std::move(message)); }}),
      remote_(links_, router_),
      decentralised_(Topology::of(run.training).is_decentralised()),
      history_(membership.policy().history),
      scheduler_(run, system, *this, &server) {
  if (saved) scheduler_.restore(std::move(*saved));
  server_.set_remote(&remote_);
  membership_.inbox().set_listener(this);
}

HeadNode::~HeadNode() { membership_.inbox().set_listener(nullptr); }

void HeadNode::run_until_halted() {
  poll();
  remove_lost();
  if (run_.control.stop_reason().status != Status::running) return;
  distribute();
  const auto watch_membership = [this] {
    poll();
    if (membership_.has_changes()) run_.control.request_halt();
  };
  try {
    watch_membership();
    scheduler_.wait_for_halt(watch_membership);
  } catch (...) {
    run_.control.fail_with_current_exception();
  }
  scheduler_.quiesce();
  if (run_.control.stop_reason().status == Status::failed) remote_.mark_lost();
  if (!remote_.is_lost()) recall();
  remove_lost();
}

void HeadNode::distribute() {
  const Placement before = router_.placement();
  node_message::Plan plan{.placement = regroup(), .addresses = {}, .now = 0};
  for (const auto& [id, node] : membership_.nodes()) {
    if (node.state == NodeState::active) plan.addresses[id] = node.address;
  }
  router_.set_placement(plan.placement);
  const std::vector<int>& vital = decentralised_ ? plan.placement.workers : plan.placement.shards;
  membership_.set_vital({vital.begin(), vital.end()}, decentralised_ ? "peers" : "a shard");

  for (const auto& worker : run_.workers) {
    const int id = worker->id();
    if (hosts(id)) continue;
    if (const int node = router_.node_of(id); node != before.workers[static_cast<std::size_t>(id)])
      links_.tell(node, node_message::WorkerCopy{id, worker->state(), worker->job()->state()});
    worker->restore();
  }
  gathered_ = false;
  for (int shard = 1; shard < run_.training.servers; ++shard) {
    const int node = plan.placement.shards[static_cast<std::size_t>(shard)];
    if (node == 0) continue;
    links_.tell(node,
                node_message::ShardCopy{shard, std::move(shards_.extract(shard).mapped().state())});
  }

  ExecutorState own = scheduler_.take_state();
  plan.now = own.now;
  std::vector<Message> for_server;
  for (Event& event : std::exchange(own.events, {})) {
    const bool is_timer = std::holds_alternative<Due>(event.message);
    if (!is_timer && !goes_to_worker(event.message)) {
      for_server.push_back(std::move(event.message));
      continue;
    }
    if (const int node = is_timer ? 0 : router_.node_of(worker_of(event.message)); node == 0) {
      own.events.push_back(std::move(event));
    } else {
      links_.tell(node, event);
    }
  }
  scheduler_.restore(std::move(own));
  sequencer_ =
      Sequencer(server_.state().peer_log, static_cast<int>(router_.shard_nodes().size()) - 1,
                [this](Message message) { scheduler_.post(std::move(message)); });

  links_.tell_all(plan);
  await_nodes();
  distributed_ = true;
  for (Message& message : for_server) send(std::move(message));
  links_.tell_all(node_message::Go{});
  scheduler_.resume();
}

Placement HeadNode::regroup() {
  Placement next = router_.placement();
  const bool first = next.shards.empty();
  const std::vector<int> newcomers = membership_.activate_ready();
  const auto threads = membership_.threads_by_node(run_.pool.threads());
  if (threads.empty()) throw std::runtime_error("no node is left to train: resume the run");
  node_threads_ = 0;
  for (const auto& [node, count] : threads) node_threads_ += count;

  std::vector<std::string> changes = membership_.dismiss_leaving();
  if (!newcomers.empty() || !changes.empty() || first) place_workers(next.workers, threads);
  if (first) {
    std::vector<int> nodes{0};
    nodes.insert(nodes.end(), newcomers.begin(), newcomers.end());
    next.shards = place_shards(run_.training.servers, nodes);
  }
  for (int& node : next.shards) node = threads.contains(node) ? node : 0;

  for (const int node : newcomers) {
    changes.push_back(fmt::format("{} joined, with {} workers and {} shards",
                                  membership_.name_of(node), std::ranges::count(next.workers, node),
                                  std::ranges::count(next.shards, node)));
  }
  for (const std::string& change : changes) {
    log(change);
    if (!first) membership_.policy().notify(change);
  }
  for (int worker = 0; worker < run_.training.workers(); ++worker) {
    const bool placed = next.workers[static_cast<std::size_t>(worker)] >= 0;
    if (placed && !server_.state().workers[worker].status.present) {
      server_.handle(Join{.worker = worker}, scheduler_);
    }
  }
  return next;
}

void HeadNode::recall() {
  links_.tell_all(node_message::Quiesce{});
  links_.tell_all(node_message::Flush{});
  await_nodes();
  distributed_ = false;
  if (remote_.is_lost()) return;

  ExecutorState state = scheduler_.take_state();
  for (Message& message : sequencer_.drain()) state.events.push_back({0, std::move(message)});
  make_whole(state.events);
  scheduler_.restore(std::move(state));
  if (!decentralised_) membership_.set_vital({});
}

void HeadNode::make_whole(std::vector<Event>& events) {
  std::multimap<WorkerGeneration, Push> slices;
  for (Event& event : std::exchange(handed_back_, {})) {
    if (auto* push = std::get_if<Push>(&event.message)) {
      slices.emplace(WorkerGeneration(push->worker, push->generation), std::move(*push));
    } else {
      events.push_back(std::move(event));
    }
  }
  // The shards have let go of a restarted worker's slices.
  std::erase_if(events, [&](const Event& event) {
    const auto* push = std::get_if<Push>(&event.message);
    return push != nullptr && push->generation != server_.state().workers[push->worker].generation;
  });
  server_.fetch_missing();
  for (Event& event : events) {
    if (auto* push = std::get_if<Push>(&event.message)) {
      const auto [first, last] = slices.equal_range({push->worker, push->generation});
      for (auto part = first; part != last; ++part) {
        for (std::size_t i = 0; i < push->rest.size(); ++i) {
          if (part->second.rest.at(i).tensor.defined()) push->rest[i] = part->second.rest[i];
        }
      }
    } else if (auto* peers = std::get_if<PeerEvent>(&event.message)) {
      if (!peers->moved || peers->replica.defined()) continue;
      peers->replica = remote_.fetch_replica(peers->worker, peers->number);
    }
  }
}

std::optional<ExecutorState> HeadNode::save() {
  if (!remote_.is_lost() && !std::exchange(gathered_, true)) {
    links_.tell_all(node_message::Gather{});
    await_nodes();
    remove_lost();
  }
  if (remote_.is_lost()) return std::nullopt;
  return scheduler_.save();
}

Attributes HeadNode::measurements() const {
  Attributes attributes = scheduler_.measurements();
  attributes["membership"] = history_;
  attributes["node_threads"] = node_threads_;
  return attributes;
}

void HeadNode::await_nodes() {
  for (const auto& [id, node] : membership_.nodes()) {
    if (node.state == NodeState::active) awaited_.insert(id);
  }
  while (!awaited_.empty() && !remote_.is_lost()) {
    poll(0.1);
    std::erase_if(awaited_,
                  [&](int id) { return membership_.nodes().at(id).state == NodeState::lost; });
  }
}

void HeadNode::poll(double seconds) {
  membership_.attend(seconds, [this](int node, ControlMessage& message) { handle(node, message); });
}

void HeadNode::handle(int node, ControlMessage& message) {
  if (std::holds_alternative<node_message::Done>(message)) {
    awaited_.erase(node);
  } else if (auto* event = std::get_if<Event>(&message)) {
    handed_back_.push_back(std::move(*event));
  } else if (auto* shard = std::get_if<node_message::ShardCopy>(&message)) {
    shards_.try_emplace(shard->shard, run_.training, shard->shard, std::move(shard->state));
  } else if (auto* copy = std::get_if<node_message::WorkerCopy>(&message)) {
    run_.worker(copy->worker).restore(std::move(copy->state), std::move(copy->replica));
  } else if (const auto* trouble = std::get_if<node_message::Trouble>(&message)) {
    on_trouble(node, *trouble);
  } else if (const auto* stop = std::get_if<StopReason>(&message)) {
    on_stop(node, *stop);
  }
}

void HeadNode::on_stop(int node, const StopReason& stop) {
  if (stop.status != Status::interrupted) return;
  if (run_.training.takeover && membership_.threads_by_node(run_.pool.threads()).size() > 1) {
    membership_.nodes().at(node).leaves_on = stop.signal;
    return;
  }
  run_.control.end({Status::interrupted,
                    fmt::format("{} on {}", stop.reason, membership_.name_of(node)), stop.signal});
}

void HeadNode::on_trouble(int node, const node_message::Trouble& trouble) {
  const auto open = links_.all();
  if (!open.contains(node) || !open.contains(trouble.node)) return;
  // What was on that link is gone, so one of the two must go.
  const bool spare_other =
      run_.training.takeover && membership_.is_vital(trouble.node) && !membership_.is_vital(node);
  const int blamed = spare_other ? node : trouble.node;
  const std::string reason =
      fmt::format("node {} cannot reach node {} ({})", node, trouble.node, trouble.reason);
  membership_.expel(blamed, reason);
  if (membership_.is_vital(blamed)) break_off(membership_.describe_loss(blamed, reason));
}

void HeadNode::remove_lost() {
  for (const auto& [node, loss] : membership_.remove_lost()) {
    log(loss);
    // It may have been lost just before it became vital.
    if (membership_.is_vital(node)) break_off(loss);
    if (remote_.is_lost()) continue;

    const bool goes_on =
        run_.training.takeover && !membership_.threads_by_node(run_.pool.threads()).empty();
    // A run that has spent its budget needs nothing more from its workers.
    if (goes_on || run_.control.stop_reason().status >= Status::finished) {
      membership_.policy().notify(loss);
    } else {
      run_.control.end({.status = Status::failed, .reason = loss, .resumable = true});
    }
    lose_workers_of(node, /*returns=*/!goes_on);
  }
}

void HeadNode::lose_workers_of(int node, bool returns) {
  Placement remaining = router_.placement();
  for (int worker = 0; worker < run_.training.workers(); ++worker) {
    if (router_.node_of(worker) != node) continue;
    remaining.workers[static_cast<std::size_t>(worker)] = -1;
    run_.worker(worker).restore();
    server_.handle(Lost{.worker = worker, .returns = returns}, scheduler_);
  }
  router_.set_placement(std::move(remaining));
  ExecutorState state = scheduler_.take_state();
  std::erase_if(state.events, [&](const Event& event) {
    const int worker = worker_of(event.message);
    return worker >= 0 && router_.node_of(worker) < 0;
  });
  scheduler_.restore(std::move(state));
}

void HeadNode::log(const std::string& change) {
  history_ += fmt::format("{:.3f} s: {}\n", scheduler_.now(), change);
}

void HeadNode::send(Message message) {
  if (distributed_) return router_.send(std::move(message));
  scheduler_.post(std::move(message));
}

void HeadNode::acknowledge(const PeerEvent& event, std::int64_t steps) {
  if (hosts(event.worker)) return scheduler_.allow_steps(event.worker, steps);
  if (!event.moved && event.steps.empty()) return;
  links_.tell(router_.node_of(event.worker),
              node_message::Logged{event.worker, steps, event.moved ? event.number : 0});
}

bool HeadNode::intercept(Arrival& arrival) {
  const int node = links_.node_at(arrival.link);
  if (node < 0) return false;
  ControlMessage& message = arrival.message;
  if (auto* for_actor = std::get_if<Message>(&message)) {
    router_.receive(std::move(*for_actor));
  } else if (const auto* held = std::get_if<node_message::Held>(&message)) {
    const std::scoped_lock lock(sequencer_mutex_);
    sequencer_.held({held->worker, held->generation});
  } else if (holds_any<std::vector<ShardAck>, node_message::Wanted>(message)) {
    remote_.take_answer(std::move(message));
  } else {
    // The server may be waiting for this node, and the session for the server.
    const auto* stop = std::get_if<StopReason>(&message);
    if (stop != nullptr && stop->status == Status::failed) {
      break_off(fmt::format("on {}, {}", membership_.name_of(node), stop->reason));
    } else if (const auto* closed = std::get_if<node_message::Closed>(&message)) {
      links_.remove(arrival.link);
      if (membership_.is_vital(node)) break_off(membership_.describe_loss(node, closed->reason));
    }
    return false;
  }
  return true;
}

void HeadNode::sequence(Message message) {
  const std::scoped_lock lock(sequencer_mutex_);
  sequencer_.add(std::move(message));
}

void HeadNode::break_off(const std::string& reason) {
  run_.control.end({.status = Status::failed, .reason = reason});
  remote_.mark_lost();
}

}  // namespace parasol
