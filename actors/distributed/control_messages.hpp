// All that processes say to each other. Node 0 is the head.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "actors/executors/executor.hpp"
#include "actors/protocol/shard_messages.hpp"
#include "actors/server/server_state.hpp"
#include "actors/transport/frames.hpp"
#include "data/files/spill_file.hpp"

namespace parasol {

using Texts = std::map<std::string, std::string, std::less<>>;

/// Which node holds each worker and each shard. An absent worker's is -1.
struct Placement {
  std::vector<int> workers;
  std::vector<int> shards;
};

namespace node_message {

// Joining. Hello and Refusal keep their places in the variant, so that any build can turn any other
// away.

struct Hello {
  std::string build;
  /// To the head, the run's token; to another node, its secret.
  std::string token;
  std::string name{};
  std::string hardware{};
  int threads = 1;
  /// To another node: the caller's number.
  int node = 0;
};

struct Refusal {
  std::string reason;
};

struct File {
  std::string name;
  std::int64_t bytes = 0;
};

struct Setup {
  Texts settings;
  Texts hashes;
  /// By the setting that names them.
  std::map<std::string, std::vector<File>> files{};
  int node = 0;
  std::string secret{};
  double timeout = 0;
  std::uint64_t largest_packet = 0;
  /// Whether nodes talk to each other, and whether some may be on other machines.
  bool meshed = false;
  bool beyond_loopback = false;
};

struct WantChunk {
  std::string setting;
  std::size_t file = 0;
  std::int64_t offset = 0;
};

/// The answer to WantChunk, WantSlice and WantReplica.
struct Wanted {
  Tensor tensor;
};

struct Ready {
  /// Where other nodes reach it, if meshed.
  std::string address;
};

// Distributing the run. The copies and events come first, then the plan.

struct WorkerCopy {
  int worker = 0;
  WorkerState state;
  Replica replica;
};

struct ShardCopy {
  int shard = 0;
  ServerState state;
};

struct Plan {
  Placement placement;
  std::map<int, std::string> addresses;
  Nanoseconds now = 0;
};

/// The answer to Plan, Quiesce and Gather, and to another node's Hello.
struct Done {};
struct Go {};

// While it runs, beside Message, ShardCommand and its answer, a list of ShardAck.

/// To the head: this node has its slices of that worker's commit.
struct Held {
  int worker = 0;
  std::int64_t generation = 0;
};

struct WantSlice {
  int shard = 0;
};

struct WantReplica {
  int worker = 0;
  std::int64_t number = 0;
};

/// To a peer's node: that many steps are logged, and replicas before that event are not needed.
struct Logged {
  int worker = 0;
  std::int64_t steps = 0;
  std::int64_t number = 0;
};

// Quiescing.

/// Stop, and hand back the shards and all messages.
struct Quiesce {};
/// Nothing more follows on this link until the next plan.
struct Flush {};
/// Send copies of the workers.
struct Gather {};

/// To the head: the link to that node broke.
struct Trouble {
  int node = 0;
  std::string reason;
};

/// Never sent: it stands for the end of a link.
struct Closed {
  std::string reason;
};

}  // namespace node_message

/// A StopReason from a node is its failure or its signal; from the head, it is the run's.
using ControlMessage =
    std::variant<node_message::Hello, node_message::Refusal, node_message::Setup,
                 node_message::WantChunk, node_message::Wanted, node_message::Ready,
                 node_message::WorkerCopy, node_message::ShardCopy, Event, node_message::Plan,
                 node_message::Done, node_message::Go, Message, ShardCommand, std::vector<ShardAck>,
                 node_message::Held, node_message::WantSlice, node_message::WantReplica,
                 node_message::Logged, node_message::Quiesce, node_message::Flush,
                 node_message::Gather, node_message::Trouble, StopReason, node_message::Closed>;

/// Bulk for what may hold a tensor, and for what must not overtake one.
Channel channel_of(const ControlMessage& message);

/// What each end of a link knows of the last centre on it, by slice. With these, a node's workers
/// that pull one centre at once share one copy.
using SentCentre = std::map<std::size_t, std::weak_ptr<const Tensor>>;
using ReceivedCentre = std::map<std::size_t, Tensor>;

/// The tensors travel as their bits, without a copy.
Packet pack(const ControlMessage& message, SentCentre* last = nullptr);
/// Throws for a packet that pack() did not make. Its blobs must come from allocate_blob().
ControlMessage unpack(Packet packet, ReceivedCentre* last = nullptr);

/// Room for a tensor's bits. A large one lies in `file`, if there is one and it has room.
Blob allocate_blob(std::size_t bytes, const SpillFile* file);

}  // namespace parasol
