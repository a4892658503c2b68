#include "actors/distributed/membership.hpp"

#include <algorithm>
#include <fstream>

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include "actors/runtime/stopwatch.hpp"

namespace parasol {
namespace {

constexpr std::int64_t chunk_bytes = std::int64_t{4} << 20U;

}  // namespace

Membership::Membership(Descriptor listener, std::optional<Credentials> credentials,
                       JoinPolicy policy, const std::filesystem::path& spool)
    : policy_(std::move(policy)), inbox_(std::move(credentials), policy_.setup.timeout, spool) {
  inbox_.transport().accept_on(std::move(listener));
}

StopReason Membership::await_nodes(double seconds, bool irreplaceable,
                                   const std::function<int()>& pending_signal) {
  const auto count = [&](Node::State state) {
    return std::ranges::count_if(nodes_, [&](auto& node) { return node.second.state == state; });
  };
  Stopwatch waiting;
  while (count(Node::State::ready) < policy_.nodes) {
    attend(0.05, {});
    if (const int signal = pending_signal(); signal != 0) {
      return interrupted_by(signal);
    }
    if (irreplaceable && !dropout_.empty()) return {Status::failed, dropout_};
    // Fetching and loading large data may take any time.
    if (count(Node::State::loading) > 0) waiting = Stopwatch();
    if (waiting.seconds() > seconds) {
      return {Status::failed,
              fmt::format("only {} of {} nodes joined in {} s: start them, or raise join-timeout",
                          nodes_.size(), policy_.nodes, seconds)};
    }
  }
  begun_ = true;
  return {};
}

void Membership::attend(double seconds, const Handler& handler) {
  for (auto arrival = inbox_.next(seconds); arrival; arrival = inbox_.next(0)) {
    const auto node =
        std::ranges::find_if(nodes_, [&](auto& each) { return each.second.link == arrival->link; });
    if (node != nodes_.end()) {
      handle(node->first, arrival->message, handler);
    } else if (const auto* hello = std::get_if<node_message::Hello>(&arrival->message)) {
      greet(*arrival, *hello);
    } else {
      inbox_.transport().part(arrival->link);
    }
  }
}

std::string Membership::objection(const Caller& caller, const node_message::Hello& hello) const {
  if (!caller.authenticated && !policy_.insecure) {
    return "it is not the same user's: start both with --certs, or the head with --insecure";
  }
  if (hello.build != policy_.build) {
    return fmt::format("it is another build ({}, and the head is {}): use the same on all nodes",
                       hello.build, policy_.build);
  }
  if (hello.token != policy_.token) return "it belongs to another run: the tokens differ";
  if (begun_ && !policy_.stays_open) {
    return "the run has all its nodes, and takes more only under --on-failure continue";
  }
  const auto present = std::ranges::count_if(
      nodes_, [](const auto& node) { return node.second.state != Node::State::lost; });
  if (present >= (policy_.stays_open ? policy_.most_nodes : policy_.nodes)) {
    return fmt::format("the run has all the {} nodes that it can use", present);
  }
  return {};
}

void Membership::greet(const Arrival& arrival, const node_message::Hello& hello) {
  const std::string origin = fmt::format("{} at {}", hello.name, arrival.caller.address.host);
  if (const std::string reason = objection(arrival.caller, hello); !reason.empty()) {
    policy_.notify(fmt::format("turned away {}, since {}", origin, reason));
    inbox_.send(arrival.link, node_message::Refusal{reason});
    inbox_.transport().part(arrival.link);
    return;
  }
  node_message::Setup setup = policy_.setup;
  setup.node = ++last_node_;
  const Node& node = nodes_[setup.node] = {.link = arrival.link,
                                           .name = fmt::format("node {} ({})", setup.node, origin),
                                           .threads = std::max(1, hello.threads)};
  if (hello.hardware != policy_.hardware) {
    policy_.notify(fmt::format("warning: {} has another CPU, {}: a replay's bits may differ",
                               node.name, hello.hardware));
  }
  inbox_.transport().trust(node.link, setup.largest_packet);
  inbox_.send(node.link, setup);
}

void Membership::handle(int id, ControlMessage& message, const Handler& handler) {
  Node& node = nodes_.at(id);
  if (node.state == Node::State::lost) return;
  const auto* closed = std::get_if<node_message::Closed>(&message);
  if (node.state == Node::State::active) {
    if (closed == nullptr) return handler(id, message);
    node.state = Node::State::lost;
    node.reason = closed->reason;
  } else if (const auto* want = std::get_if<node_message::WantChunk>(&message)) {
    inbox_.send(node.link, node_message::Wanted{read_chunk(*want)});
  } else if (const auto* ready = std::get_if<node_message::Ready>(&message)) {
    node.state = Node::State::ready;
    node.address = ready->address;
  } else if (const auto* stop = std::get_if<StopReason>(&message);
             closed != nullptr || stop != nullptr) {
    dropout_ = fmt::format("{} left before it began: {}", node.name,
                           closed != nullptr ? closed->reason : stop->reason);
    policy_.notify(dropout_);
    inbox_.transport().drop(node.link, "it left");
    nodes_.erase(id);
  }
}

Tensor Membership::read_chunk(const node_message::WantChunk& want) const {
  Tensor chunk = at::empty({chunk_bytes}, at::kByte);
  const auto files = policy_.files.find(want.setting);
  if (files == policy_.files.end() || want.file >= files->second.size()) return {};
  std::ifstream file(files->second[want.file], std::ios::binary);
  file.seekg(want.offset).read(static_cast<char*>(chunk.data_ptr()), chunk_bytes);
  return chunk.narrow(0, 0, file.gcount());
}

bool Membership::has_changes() const {
  return std::ranges::any_of(nodes_, [](const auto& entry) {
    const Node& node = entry.second;
    return node.state == Node::State::ready || node.state == Node::State::lost ||
           node.leaves_on != 0;
  });
}

std::map<int, int> Membership::threads_by_node(int own_threads) const {
  std::map<int, int> threads;
  if (policy_.head_trains) threads[0] = own_threads;
  for (const auto& [id, node] : nodes_) {
    if (node.state == Node::State::active && node.leaves_on == 0) threads[id] = node.threads;
  }
  return threads;
}

std::vector<int> Membership::activate_ready() {
  std::vector<int> newcomers;
  for (auto& [id, node] : nodes_) {
    if (node.state != Node::State::ready) continue;
    node.state = Node::State::active;
    newcomers.push_back(id);
    const std::scoped_lock lock(mutex_);
    names_[id] = node.name;
    links_.add(id, node.link);
  }
  return newcomers;
}

std::vector<std::string> Membership::dismiss_leaving() {
  std::vector<std::string> reports;
  for (const auto& [id, node] : std::map(nodes_)) {
    if (node.leaves_on == 0) continue;
    reports.push_back(
        fmt::format("{} left on signal {}, and handed its work over", node.name, node.leaves_on));
    links_.remove(node.link);
    dismiss(id, interrupted_by(node.leaves_on));
  }
  return reports;
}

std::map<int, std::string> Membership::remove_lost() {
  std::map<int, std::string> losses;
  for (const auto& [id, node] : nodes_) {
    if (node.state == Node::State::lost) losses[id] = describe_loss(id, node.reason);
  }
  for (const auto& [id, loss] : losses) nodes_.erase(id);
  return losses;
}

void Membership::expel(int node, std::string reason) {
  Node& lost = nodes_.at(node);
  lost.state = Node::State::lost;
  lost.reason = std::move(reason);
  links_.remove(lost.link);
  // The I/O thread may be handing on a message of this node.
  inbox_.await_listener();
  inbox_.send(lost.link, StopReason{Status::failed, describe_loss(node, lost.reason)});
  inbox_.transport().part(lost.link);
}

void Membership::set_vital(std::set<int> nodes, std::string holding) {
  const std::scoped_lock lock(mutex_);
  vital_ = std::move(nodes);
  holding_ = std::move(holding);
}

bool Membership::is_vital(int node) const {
  const std::scoped_lock lock(mutex_);
  return vital_.contains(node);
}

std::string Membership::name_of(int node) const {
  const std::scoped_lock lock(mutex_);
  return names_.at(node);
}

std::string Membership::describe_loss(int node, const std::string& reason) const {
  const std::scoped_lock lock(mutex_);
  return fmt::format("lost {}{}: {}", names_.at(node),
                     vital_.contains(node) ? ", which held " + holding_ : "", reason);
}

void Membership::dismiss(int node, const StopReason& stop) {
  const LinkId link = nodes_.extract(node).mapped().link;
  inbox_.send(link, stop);
  inbox_.transport().part(link);
}

void Membership::dismiss_all(const StopReason& stop) {
  while (!nodes_.empty()) dismiss(nodes_.begin()->first, stop);
}

}  // namespace parasol
