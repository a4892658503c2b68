#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "actors/cluster/cluster.hpp"
#include "actors/distributed/inbox.hpp"

namespace parasol {

/// How a node finds its head.
struct Contact {
  /// Asked before each try. Empty while it is not known.
  std::function<std::optional<Address>()> find_head;
  /// For the message when it never is.
  std::string sought;
  std::optional<Credentials> credentials{};
  bool insecure = false;
  /// This machine's address for other nodes; empty to choose one.
  std::string advertise{};
  double join_seconds = 0;
  node_message::Hello hello{};
  std::function<int()> pending_signal{};
  std::function<void(const std::string&)> notify{};
};

/// Thrown when the run ends for this node before it has begun to train.
struct EarlyStop {
  StopReason stop;
};

/// A process that joins a head. A head that turns it away makes it throw InputError.
class Member {
 public:
  /// Tries until the head answers, and takes its setup.
  explicit Member(Contact contact);

  const node_message::Setup& setup() const { return setup_; }
  bool head_is_authenticated() const { return authenticated_; }

  /// One of the setup's files.
  void download(const std::string& setting, std::size_t file, const std::filesystem::path& to);

  /// Tells the head why this node cannot take part.
  void give_up(const std::string& reason);

  /// Trains until the head ends the run or is lost.
  StopReason serve(const Training& training, const Cluster& cluster);

 private:
  Descriptor reach_head();
  Arrival await_head();
  /// Listens for other nodes, and returns where.
  std::string open_mesh();

  Contact contact_;
  Inbox inbox_;
  Address own_address_;
  LinkId head_ = 0;
  node_message::Setup setup_;
  bool authenticated_ = false;
};

}  // namespace parasol
