#include "actors/nodes/reception.hpp"

#include <algorithm>
#include <fstream>

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include "actors/runtime/stopwatch.hpp"

namespace parasol {
namespace {

constexpr std::int64_t chunk_bytes = std::int64_t{4} << 20U;

}  // namespace

Reception::Reception(Descriptor listener, std::optional<Credentials> credentials,
                     Invitation invitation, std::filesystem::path spool)
    : invitation_(std::move(invitation)),
      mailroom_(std::move(credentials), invitation_.setup.timeout, std::move(spool)) {
  mailroom_.board().accept_on(std::move(listener));
}

Ending Reception::await_nodes(double seconds, bool irreplaceable,
                              const std::function<int()>& pending_signal) {
  const auto count = [&](Node::Stage stage) {
    return std::ranges::count_if(nodes_, [&](auto& node) { return node.second.stage == stage; });
  };
  Stopwatch waiting;
  while (count(Node::Stage::ready) < invitation_.nodes) {
    attend(0.05, {});
    if (const int signal = pending_signal(); signal != 0) {
      return interrupted_by(signal);
    }
    if (irreplaceable && !dropout_.empty()) return {Status::failed, dropout_};
    // Fetching and loading large data may take any time.
    if (count(Node::Stage::loading) > 0) waiting = Stopwatch();
    if (waiting.seconds() > seconds) {
      return {Status::failed,
              fmt::format("only {} of {} nodes joined in {} s: start them, or raise join-timeout",
                          nodes_.size(), invitation_.nodes, seconds)};
    }
  }
  begun_ = true;
  return {};
}

void Reception::attend(double seconds, const Handler& handler) {
  for (auto arrival = mailroom_.next(seconds); arrival; arrival = mailroom_.next(0)) {
    const auto node =
        std::ranges::find_if(nodes_, [&](auto& each) { return each.second.link == arrival->link; });
    if (node != nodes_.end()) {
      handle(node->first, arrival->note, handler);
    } else if (const auto* hello = std::get_if<note::Hello>(&arrival->note)) {
      greet(*arrival, *hello);
    } else {
      mailroom_.board().part(arrival->link);
    }
  }
}

std::string Reception::objection(const Caller& caller, const note::Hello& hello) const {
  if (!caller.authenticated && !invitation_.insecure) {
    return "it is not the same user's: start both with --certs, or the head with --insecure";
  }
  if (hello.build != invitation_.build) {
    return fmt::format("it is another build ({}, and the head is {}): use the same on all nodes",
                       hello.build, invitation_.build);
  }
  if (hello.token != invitation_.token) return "it belongs to another run: the tokens differ";
  if (begun_ && !invitation_.stays_open) {
    return "the run has all its nodes, and takes more only under --on-failure continue";
  }
  const auto present = std::ranges::count_if(
      nodes_, [](const auto& node) { return node.second.stage != Node::Stage::lost; });
  if (present >= (invitation_.stays_open ? invitation_.most_nodes : invitation_.nodes)) {
    return fmt::format("the run has all the {} nodes that it can use", present);
  }
  return {};
}

void Reception::greet(const Arrival& arrival, const note::Hello& hello) {
  const std::string origin = fmt::format("{} at {}", hello.name, arrival.caller.address.host);
  if (const std::string reason = objection(arrival.caller, hello); !reason.empty()) {
    invitation_.notify(fmt::format("turned away {}, since {}", origin, reason));
    mailroom_.send(arrival.link, note::Refusal{reason});
    mailroom_.board().part(arrival.link);
    return;
  }
  note::Setup setup = invitation_.setup;
  setup.node = ++last_node_;
  const Node& node = nodes_[setup.node] = {.link = arrival.link,
                                           .name = fmt::format("node {} ({})", setup.node, origin),
                                           .threads = std::max(1, hello.threads)};
  if (hello.hardware != invitation_.hardware) {
    invitation_.notify(
        fmt::format("warning: {} has another processor, {}: a replay's bits may differ", node.name,
                    hello.hardware));
  }
  mailroom_.board().trust(node.link, setup.largest_parcel);
  mailroom_.send(node.link, setup);
}

void Reception::handle(int id, Note& note, const Handler& handler) {
  Node& node = nodes_.at(id);
  if (node.stage == Node::Stage::lost) return;
  const auto* closed = std::get_if<note::Closed>(&note);
  if (node.stage == Node::Stage::active) {
    if (closed == nullptr) return handler(id, note);
    node.stage = Node::Stage::lost;
    node.reason = closed->reason;
  } else if (const auto* want = std::get_if<note::WantChunk>(&note)) {
    mailroom_.send(node.link, note::Wanted{read_chunk(*want)});
  } else if (const auto* ready = std::get_if<note::Ready>(&note)) {
    node.stage = Node::Stage::ready;
    node.address = ready->address;
  } else if (const auto* ending = std::get_if<Ending>(&note);
             closed != nullptr || ending != nullptr) {
    dropout_ = fmt::format("{} left before it began: {}", node.name,
                           closed != nullptr ? closed->reason : ending->reason);
    invitation_.notify(dropout_);
    mailroom_.board().drop(node.link, "it left");
    nodes_.erase(id);
  }
}

Tensor Reception::read_chunk(const note::WantChunk& want) const {
  Tensor chunk = at::empty({chunk_bytes}, at::kByte);
  const auto files = invitation_.files.find(want.setting);
  if (files == invitation_.files.end() || want.file >= files->second.size()) return {};
  std::ifstream file(files->second[want.file], std::ios::binary);
  file.seekg(want.offset).read(static_cast<char*>(chunk.data_ptr()), chunk_bytes);
  return chunk.narrow(0, 0, file.gcount());
}

void Reception::dismiss(int node, const Ending& ending) {
  const LinkId link = nodes_.extract(node).mapped().link;
  mailroom_.send(link, ending);
  mailroom_.board().part(link);
}

void Reception::dismiss_all(const Ending& ending) {
  while (!nodes_.empty()) dismiss(nodes_.begin()->first, ending);
}

}  // namespace parasol
