#include "actors/distributed/control_messages.hpp"

#include <algorithm>

#include <ATen/ops/empty.h>

#include "actors/checkpoint/encoding.hpp"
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

std::vector<Tensor> slices_in(const ControlMessage& message) {
  const auto* inner = std::get_if<Message>(&message);
  const auto* centre = inner == nullptr ? nullptr : std::get_if<Centre>(inner);
  return centre == nullptr ? std::vector<Tensor>() : centre->slices();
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

Packet pack(const ControlMessage& message, SentCentre* last) {
  const auto forget_tensors = c10::make_scope_exit([] { encoding::table = {}; });
  nlohmann::json text = message;
  Packet packet{.cold = std::holds_alternative<node_message::WorkerCopy>(message)};
  const auto slices = last == nullptr ? std::vector<Tensor>() : slices_in(message);
  for (const Tensor& tensor : encoding::table.tensors) {
    nlohmann::json form{static_cast<int>(tensor.scalar_type()), tensor.sizes().vec()};
    const auto slice =
        std::ranges::find_if(slices, [&](const Tensor& own) { return own.is_same(tensor); });
    if (slice == slices.end()) {
      packet.blobs.push_back(blob_of(tensor));
    } else {
      std::weak_ptr<const Tensor>& queued =
          (*last)[static_cast<std::size_t>(slice - slices.begin())];
      // A tensor that the queue has held ever since cannot have changed.
      const auto earlier = queued.lock();
      const bool repeats = earlier && earlier->is_same(tensor);
      form.insert(form.end(), {slice - slices.begin(), repeats});
      packet.blobs.push_back(repeats ? Blob() : blob_of(tensor));
      if (!repeats) queued = std::static_pointer_cast<const Tensor>(packet.blobs.back().owner);
    }
    text["tensors"].push_back(std::move(form));
  }
  packet.text = nlohmann::json::to_cbor(text);
  return packet;
}

ControlMessage unpack(Packet packet, ReceivedCentre* last) {
  const auto forget_tensors = c10::make_scope_exit([] { encoding::table = {}; });
  const auto text = nlohmann::json::from_cbor(packet.text);
  for (std::size_t index = 0; index < packet.blobs.size(); ++index) {
    const nlohmann::json& form = text.at("tensors").at(index);
    const bool is_slice = last != nullptr && form.size() > 2;
    const bool repeats = is_slice && form.at(3).get<bool>();
    const Tensor& tensor = encoding::table.tensors.emplace_back(
        repeats ? last->at(form[2].get<std::size_t>()) : shaped(packet.blobs[index], form));
    if (is_slice) (*last)[form[2].get<std::size_t>()] = tensor;
  }
  return text.get<ControlMessage>();
}

Blob allocate_blob(std::size_t bytes, const SpillFile* file) {
  if (file != nullptr && bytes >= least_bytes_on_disk) {
    try {
      Blob blob = blob_of(file->blank(bytes));
      blob.on_filled = SpillFile::page_out;
      return blob;
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the disk is full.
    }
  }
  return blob_of(at::empty({static_cast<std::int64_t>(bytes)}, at::kByte));
}

}  // namespace parasol
