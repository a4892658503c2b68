// All that processes say to each other. Node 0 is the head.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "actors/clocks/clock.hpp"
#include "actors/wire/frames.hpp"

namespace parasol {

using Texts = std::map<std::string, std::string, std::less<>>;

/// Which node holds each worker and each shard. An absent worker's is -1.
struct Placement {
  std::vector<int> workers;
  std::vector<int> shards;
};

namespace note {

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
  std::uint64_t largest_parcel = 0;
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

// Setting out. The copies and events come first, then the plan.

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

/// The answer to Plan, Rest and Gather, and to another node's Hello.
struct Done {};
struct Go {};

// In motion, beside Message, Order and its answer, a list of ShardTally.

/// To the head: this node has its slices of that worker's commit.
struct Held {
  int worker = 0;
  std::int64_t life = 0;
};

struct WantSlice {
  int shard = 0;
};

struct WantReplica {
  int worker = 0;
  std::int64_t number = 0;
};

/// To a peer's node: that many steps are entered, and replicas before that account are not needed.
struct Entered {
  int worker = 0;
  std::int64_t steps = 0;
  std::int64_t number = 0;
};

// Coming to rest.

/// Stop, and hand back the shards and all messages.
struct Rest {};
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

}  // namespace note

/// An Ending from a node is its failure or its signal; from the head, it is the run's.
using Note = std::variant<note::Hello, note::Refusal, note::Setup, note::WantChunk, note::Wanted,
                          note::Ready, note::WorkerCopy, note::ShardCopy, Event, note::Plan,
                          note::Done, note::Go, Message, Order, std::vector<ShardTally>, note::Held,
                          note::WantSlice, note::WantReplica, note::Entered, note::Rest,
                          note::Flush, note::Gather, note::Trouble, Ending, note::Closed>;

/// Bulk for what may hold a tensor, and for what must not overtake one.
Lane lane_of(const Note& note);

/// The tensors travel as their bits, without a copy.
Parcel pack(const Note& note);
/// Throws for a parcel that pack() did not make. Its blobs must come from allocate_blob().
Note unpack(Parcel parcel);

/// Room for a tensor's bits. With `folder`, a large one lies in a nameless file there.
Blob allocate_blob(std::size_t bytes, const std::filesystem::path* folder);

}  // namespace parasol
