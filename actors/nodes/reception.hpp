#pragma once

#include <functional>
#include <map>
#include <string>

#include "actors/nodes/mailroom.hpp"

namespace parasol {

/// On what terms nodes may join.
struct Invitation {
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
  note::Setup setup{};
  std::map<std::string, std::vector<std::filesystem::path>> files{};
  /// The nodes' comings and goings before the run was resumed.
  std::string history{};
  /// Tells the user of a node's coming or going.
  std::function<void(const std::string&)> notify{};
};

/// The head's door and its roll of nodes: greets callers, sends them files, and notes who is lost.
/// One thread uses it.
class Reception {
 public:
  struct Node {
    enum class Stage : std::uint8_t { loading, ready, active, lost };

    LinkId link = 0;
    /// As "node 2 (host, process 123)".
    std::string name;
    int threads = 1;
    Stage stage = Stage::loading;
    std::string address{};
    /// Why it was lost.
    std::string reason{};
  };
  using Handler = std::function<void(int node, Note&)>;

  Reception(Descriptor listener, std::optional<Credentials> credentials, Invitation invitation,
            std::filesystem::path spool);

  /// Running once the first nodes are ready. With `irreplaceable`, nobody will come in place of one
  /// that gives up.
  Ending await_nodes(double seconds, bool irreplaceable,
                     const std::function<int()>& pending_signal);

  /// Deals with all that has come, waiting that long for the first. Active nodes' notes are the
  /// handler's.
  void attend(double seconds, const Handler& handler);

  /// Sends a node home with this ending.
  void dismiss(int node, const Ending& ending);
  void dismiss_all(const Ending& ending);

  /// A lost node stays here only if it was active.
  std::map<int, Node>& nodes() { return nodes_; }
  const Invitation& invitation() const { return invitation_; }
  Mailroom& mailroom() { return mailroom_; }

 private:
  void greet(const Arrival& arrival, const note::Hello& hello);
  std::string objection(const Caller& caller, const note::Hello& hello) const;
  void handle(int id, Note& note, const Handler& handler);
  Tensor read_chunk(const note::WantChunk& want) const;

  Invitation invitation_;
  std::map<int, Node> nodes_;
  int last_node_ = 0;
  bool begun_ = false;
  /// Of the last node that gave up before it was active.
  std::string dropout_;
  Mailroom mailroom_;
};

}  // namespace parasol
