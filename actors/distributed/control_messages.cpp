#include "actors/distributed/control_messages.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include "actors/checkpoint/encoding.hpp"
#include "data/files/atomic_file.hpp"
#include "optimizers/devices/transfer.hpp"

namespace parasol {

PARASOL_ENCODED(Placement, workers, shards)
PARASOL_ENCODED(ShardCommand, kind, worker, time, length, transfer)
PARASOL_ENCODED(CommitFacts, version, pulled, staleness, distance, norm, bytes, applied, finite,
                metrics, pulled_bytes)
PARASOL_ENCODED(ShardAck, shard, version, hash, finite, answers, commit, path, bytes)

namespace node_message {

PARASOL_ENCODED(Hello, build, token, name, hardware, threads, node)
PARASOL_ENCODED(Refusal, reason)
PARASOL_ENCODED(File, name, bytes)
PARASOL_ENCODED(Setup, settings, hashes, files, node, secret, timeout, largest_packet, meshed,
                beyond_loopback)
PARASOL_ENCODED(WantChunk, setting, file, offset)
PARASOL_ENCODED(Wanted, tensor)
PARASOL_ENCODED(Ready, address)
PARASOL_ENCODED(WorkerCopy, worker, state, replica)
PARASOL_ENCODED(ShardCopy, shard, state)
PARASOL_ENCODED(Plan, placement, addresses, now)
PARASOL_ENCODED(Held, worker, generation)
PARASOL_ENCODED(WantSlice, shard)
PARASOL_ENCODED(WantReplica, worker, number)
PARASOL_ENCODED(Logged, worker, steps, number)
PARASOL_ENCODED(Trouble, node, reason)
PARASOL_ENCODED(Closed, reason)

template <class Bare>
  requires std::is_empty_v<Bare>
void to_json(nlohmann::json& /*out*/, const Bare& /*value*/) {}

template <class Bare>
  requires std::is_empty_v<Bare>
void from_json(const nlohmann::json& /*in*/, Bare& /*value*/) {}

}  // namespace node_message

namespace {

constexpr std::size_t least_bytes_on_disk = std::size_t{16} << 20U;

Blob blob_of(const Tensor& tensor) {
  auto owner = std::make_shared<Tensor>(on_host(tensor).contiguous());
  return {.owner = owner, .bytes = {static_cast<char*>(owner->data_ptr()), owner->nbytes()}};
}

/// Without a tensor if the disk will not have it.
Tensor bytes_on_disk(std::size_t bytes, const std::filesystem::path& folder) {
  std::string name = (folder / ".parasol-XXXXXX").string();
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  if (file.get() < 0) return {};
  unlink(name.c_str());
  if (posix_fallocate(file.get(), 0, static_cast<off_t>(bytes)) != 0) return {};
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return {};
  return at::from_blob(
      memory, {static_cast<std::int64_t>(bytes)}, [bytes](void* start) { munmap(start, bytes); },
      at::kByte);
}

Tensor shaped(const Blob& blob, const nlohmann::json& form) {
  const int code = form.at(0);
  if (code < 0 || code > static_cast<int>(at::kBFloat16)) throw WireError("a tensor has no type");
  const auto type = static_cast<at::ScalarType>(code);
  const auto shape = form.at(1).get<std::vector<std::int64_t>>();
  const Tensor bytes = *std::static_pointer_cast<Tensor>(blob.owner);
  return (blob.bytes.empty() ? at::empty({0}, type) : bytes.view(type)).view(shape);
}

}  // namespace

Channel channel_of(const ControlMessage& message) {
  using namespace node_message;
  return holds_any<Message, Wanted, WorkerCopy, ShardCopy, Event, Plan, Done, Flush>(message)
             ? Channel::bulk
             : Channel::control;
}

Packet pack(const ControlMessage& message) {
  const auto forget_tensors = c10::make_scope_exit([] { encoding::table = {}; });
  nlohmann::json text = message;
  Packet packet{.cold = std::holds_alternative<node_message::WorkerCopy>(message)};
  for (const Tensor& tensor : encoding::table.tensors) {
    text["tensors"].push_back({static_cast<int>(tensor.scalar_type()), tensor.sizes().vec()});
    packet.blobs.push_back(blob_of(tensor));
  }
  packet.text = nlohmann::json::to_cbor(text);
  return packet;
}

ControlMessage unpack(Packet packet) {
  const auto forget_tensors = c10::make_scope_exit([] { encoding::table = {}; });
  const auto text = nlohmann::json::from_cbor(packet.text);
  for (std::size_t index = 0; index < packet.blobs.size(); ++index) {
    encoding::table.tensors.push_back(shaped(packet.blobs[index], text.at("tensors").at(index)));
  }
  return text.get<ControlMessage>();
}

Blob allocate_blob(std::size_t bytes, const std::filesystem::path* folder) {
  Tensor room;
  if (folder != nullptr && bytes >= least_bytes_on_disk) room = bytes_on_disk(bytes, *folder);
  return blob_of(room.defined() ? room : at::empty({static_cast<std::int64_t>(bytes)}, at::kByte));
}

}  // namespace parasol
