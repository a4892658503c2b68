#pragma once

#include <sys/types.h>

#include <memory>
#include <vector>

#include "actors/coordinator/session.hpp"
#include "actors/distributed/membership.hpp"
#include "experiments/runs/experiment.hpp"

namespace parasol {

/// What all nodes of a run must have in common.
std::string build_name();
/// As a node introduces itself.
node_message::Hello introduction(int threads, std::string token);

/// The head's side of a run across nodes, from its port to the end of its local nodes.
class Hosting {
 public:
  /// Takes the port, and starts no thread. Throws InputError.
  explicit Hosting(const Experiment& experiment);
  Hosting(const Hosting&) = delete;
  Hosting& operator=(const Hosting&) = delete;
  ~Hosting();

  /// Where nodes reach this head.
  const Address& address() const { return address_; }
  /// Says that nobody will come in place of a node that gives up.
  void expect_no_others() { irreplaceable_ = true; }

  /// Starts the local nodes, waits for all, and runs the session with them. The process must have
  /// no other thread yet.
  Outcome run(const Experiment& experiment, Launch launch, const Observer& observer);

 private:
  void fork_node(const Experiment& experiment, int threads, const Observer& observer);

  std::optional<Credentials> credentials_;
  Descriptor listener_;
  Address bound_;
  Address address_;
  bool irreplaceable_ = false;
  std::vector<pid_t> children_;
};

}  // namespace parasol
