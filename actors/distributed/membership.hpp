#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "actors/distributed/node_links.hpp"

namespace parasol {

/// On what terms nodes may join.
struct JoinPolicy {
  std::string build;
  std::string hardware;
  std::string token;
  /// Admit callers that are not authenticated.
  bool insecure = false;
  /// Nodes that the run starts with, and that it has room for.
  int nodes = 0;
  int most_nodes = 0;
  /// Whether more may come once the run has begun.
  bool stays_open = false;
  bool head_trains = false;
  /// All but `node`.
  node_message::Setup setup{};
  std::map<std::string, std::vector<std::filesystem::path>> files{};
  /// The nodes' comings and goings before the run was resumed.
  std::string history{};
  /// Tells the user of a node's coming or going.
  std::function<void(const std::string&)> notify{};
};

/// Which nodes take part, as the head node sees it: admits callers, sends them files, and notes who
/// leaves or is lost. One thread uses it, except where a method says otherwise.
class Membership {
 public:
  struct Node {
    enum class State : std::uint8_t { loading, ready, active, lost };

    LinkId link = 0;
    /// As "node 2 (host, process 123)".
    std::string name;
    int threads = 1;
    State state = State::loading;
    std::string address{};
    /// Why it was lost.
    std::string reason{};
    /// The signal on which it wants to hand its work over, or 0.
    int leaves_on = 0;
  };
  using Handler = std::function<void(int node, ControlMessage&)>;

  Membership(Descriptor listener, std::optional<Credentials> credentials, JoinPolicy policy,
             const std::filesystem::path& spool);

  /// Running once the first nodes are ready. With `irreplaceable`, nobody will come in place of one
  /// that gives up.
  StopReason await_nodes(double seconds, bool irreplaceable,
                         const std::function<int()>& pending_signal);

  /// Deals with all that has come, waiting that long for the first. Active nodes' messages are the
  /// handler's.
  void attend(double seconds, const Handler& handler);

  /// Whether a node is ready, lost or wants to leave.
  bool has_changes() const;
  /// Of the nodes that train and stay.
  std::map<int, int> threads_by_node(int own_threads) const;
  /// Makes the ready nodes active, and returns them.
  std::vector<int> activate_ready();
  /// Sends away the nodes that want to leave, and returns a sentence about each.
  std::vector<std::string> dismiss_leaving();
  /// Forgets the lost nodes, and returns what describe_loss() says of each.
  std::map<int, std::string> remove_lost();
  /// Closes the link to an active node, which is then lost. Tells it why.
  void expel(int node, std::string reason);
  void dismiss_all(const StopReason& stop);

  /// The nodes that the run cannot go on without, and what they hold.
  void set_vital(std::set<int> nodes, std::string holding = {});
  // For any thread.
  bool is_vital(int node) const;
  std::string name_of(int node) const;
  std::string describe_loss(int node, const std::string& reason) const;
  /// To the active nodes.
  NodeLinks& links() { return links_; }

  /// A lost node stays here only if it was active.
  std::map<int, Node>& nodes() { return nodes_; }
  const JoinPolicy& policy() const { return policy_; }
  Inbox& inbox() { return inbox_; }

 private:
  void dismiss(int node, const StopReason& stop);
  void greet(const Arrival& arrival, const node_message::Hello& hello);
  std::string objection(const Caller& caller, const node_message::Hello& hello) const;
  void handle(int id, ControlMessage& message, const Handler& handler);
  Tensor read_chunk(const node_message::WantChunk& want) const;

  JoinPolicy policy_;
  std::map<int, Node> nodes_;
  int last_node_ = 0;
  bool begun_ = false;
  /// Of the last node that gave up before it was active.
  std::string dropout_;

  mutable std::mutex mutex_;
  std::map<int, std::string> names_;
  std::set<int> vital_;
  std::string holding_;

  Inbox inbox_;
  NodeLinks links_{inbox_};
};

}  // namespace parasol
