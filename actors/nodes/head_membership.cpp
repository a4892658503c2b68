// The half of HeadClock that decides who takes part.
#include <algorithm>

#include <fmt/ranges.h>

#include "actors/nodes/head_clock.hpp"
#include "actors/nodes/placement.hpp"

namespace parasol {

using NodeStage = Reception::Node::Stage;

bool HeadClock::is_vital(int node) const {
  const std::scoped_lock lock(answers_mutex_);
  return vital_.contains(node);
}

void HeadClock::set_vital(std::set<int> nodes) {
  const std::scoped_lock lock(answers_mutex_);
  vital_ = std::move(nodes);
}

std::string HeadClock::name_of_node(int node) const {
  const std::scoped_lock lock(answers_mutex_);
  return names_.at(node);
}

std::string HeadClock::loss_of(int node, const std::string& reason) const {
  const char* role = stage().training.peer ? ", which held peers" : ", which held a shard";
  return fmt::format("lost {}{}: {}", name_of_node(node), is_vital(node) ? role : "", reason);
}

void HeadClock::log(const std::string& event) {
  history_ += fmt::format("{:.3f} s: {}\n", now(), event);
}

std::map<int, int> HeadClock::threads_by_node() const {
  std::map<int, int> threads;
  if (reception_.invitation().head_trains) threads[0] = stage().pool.threads();
  for (const auto& [id, node] : reception_.nodes()) {
    if (node.stage == NodeStage::active && !leaving_.contains(id)) threads[id] = node.threads;
  }
  return threads;
}

void HeadClock::on_ending(int node, const Ending& ending) {
  if (ending.status != Status::interrupted) return;
  if (stage().training.takeover && threads_by_node().size() > 1) {
    leaving_[node] = ending.signal;
    return;
  }
  end({Status::interrupted, fmt::format("{} on {}", ending.reason, name_of_node(node)),
       ending.signal});
}

void HeadClock::on_trouble(int node, const note::Trouble& trouble) {
  const auto open = links();
  if (!open.contains(node) || !open.contains(trouble.node)) return;
  // What was on that link is gone, so one of the two must go.
  const bool spare_other = stage().training.takeover && is_vital(trouble.node) && !is_vital(node);
  const int blamed = spare_other ? node : trouble.node;
  Reception::Node& lost = reception_.nodes().at(blamed);
  lost.stage = NodeStage::lost;
  lost.reason =
      fmt::format("node {} cannot reach node {} ({})", node, trouble.node, trouble.reason);
  remove_link(lost.link);
  // This waits for a message of its own that the I/O thread may be handing on.
  reception_.mailroom().set_listener(this);
  reception_.mailroom().send(lost.link, Ending{Status::failed, loss_of(blamed, lost.reason)});
  reception_.mailroom().board().part(lost.link);
  if (is_vital(blamed)) break_off(loss_of(blamed, lost.reason));
}

void HeadClock::bury() {
  std::vector<int> lost;
  for (const auto& [id, node] : reception_.nodes()) {
    if (node.stage == NodeStage::lost) lost.push_back(id);
  }
  for (const int node : lost) {
    const std::string loss = loss_of(node, reception_.nodes().extract(node).mapped().reason);
    leaving_.erase(node);
    log(loss);
    if (broken_) continue;

    const Status status = stage().control.ending().status;
    const bool goes_on = stage().training.takeover && !threads_by_node().empty();
    // A run that has spent its budget needs nothing more from its workers.
    if (goes_on || status >= Status::finished) {
      reception_.invitation().notify(loss);
    } else {
      end({.status = Status::failed, .reason = loss, .resumable = true});
    }
    lose_workers_of(node, /*returns=*/!goes_on);
  }
}

void HeadClock::lose_workers_of(int node, bool returns) {
  Placement remaining = placement();
  for (int worker = 0; worker < stage().training.workers(); ++worker) {
    if (node_of(worker) != node) continue;
    remaining.workers[static_cast<std::size_t>(worker)] = -1;
    stage().worker(worker) = Worker(stage().training, worker);
    server_.handle(Lost{.worker = worker, .returns = returns}, *this);
  }
  set_placement(std::move(remaining));
  ClockState state{.now = save().now, .events = take_events()};
  std::erase_if(state.events,
                [&](const Event& event) { return node_of(worker_of(event.message)) < 0; });
  restore(std::move(state));
}

Placement HeadClock::regroup() {
  const bool first = placement().shards.empty();
  const auto report = [&](const std::string& event) {
    log(event);
    if (!first) reception_.invitation().notify(event);
  };
  std::vector<int> newcomers;
  for (auto& [id, node] : reception_.nodes()) {
    if (node.stage != NodeStage::ready) continue;
    node.stage = NodeStage::active;
    add_link(id, node.link);
    newcomers.push_back(id);
    const std::scoped_lock lock(answers_mutex_);
    names_[id] = node.name;
  }
  const auto threads = threads_by_node();
  if (threads.empty()) throw std::runtime_error("no node is left to train: resume the run");

  node_threads_ = 0;
  for (const auto& [node, count] : threads) node_threads_ += count;

  Placement next = placement();
  if (!newcomers.empty() || !leaving_.empty() || first) place_workers(next.workers, threads);
  if (first) {
    std::vector<int> nodes{0};
    nodes.insert(nodes.end(), newcomers.begin(), newcomers.end());
    next.shards = place_shards(stage().training.servers, nodes);
  }
  for (int& node : next.shards) node = threads.contains(node) ? node : 0;

  for (const auto& [node, signal] : std::exchange(leaving_, {})) {
    report(
        fmt::format("{} left on signal {}, and handed its work over", name_of_node(node), signal));
    remove_link(reception_.nodes().at(node).link);
    reception_.dismiss(node, interrupted_by(signal));
  }
  for (const int node : newcomers) {
    report(fmt::format("{} joined, with {} workers and {} shards", name_of_node(node),
                       std::ranges::count(next.workers, node),
                       std::ranges::count(next.shards, node)));
  }
  for (int worker = 0; worker < stage().training.workers(); ++worker) {
    const bool placed = next.workers[static_cast<std::size_t>(worker)] >= 0;
    if (placed && !server_.state().roster[worker].standing.present) {
      server_.handle(Join{.worker = worker}, *this);
    }
  }
  return next;
}

}  // namespace parasol
