#include "actors/transport/frames.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>
#include <utility>

namespace parasol {
namespace {

static_assert(std::endian::native == std::endian::little, "the wire is little-endian");

constexpr std::array magic{'P', 'R', 'S', 'L'};
constexpr std::size_t first_blob_piece = 3;
/// What a blob's bookkeeping is charged against the limit, however few bytes it has.
constexpr std::size_t blob_overhead = 64;

template <class Plain>
std::span<char> bytes_of(Plain* values, std::size_t count = 1) {
  return {reinterpret_cast<char*>(values), count * sizeof(Plain)};
}

void append(std::vector<char>& out, std::span<const char> bytes) {
  out.insert(out.end(), bytes.begin(), bytes.end());
}

/// Moves bytes from the front of `from` to the unfilled part of `to`. True once that is full.
bool pour(std::span<const char>& from, std::span<char> to, std::size_t& filled) {
  const std::size_t count = std::min(from.size(), to.size() - filled);
  if (count > 0) std::memcpy(to.data() + filled, from.data(), count);
  from = from.subspan(count);
  filled += count;
  return filled == to.size();
}

}  // namespace

void FrameEncoder::add(Packet packet, Channel channel) {
  FrameDecoder::PacketHeader header{.text_bytes = packet.text.size(),
                                    .blobs = static_cast<std::uint32_t>(packet.blobs.size()),
                                    .cold = packet.cold ? 1U : 0U};
  auto front = std::make_shared<std::vector<char>>();
  append(*front, bytes_of(&header));
  for (const Blob& blob : packet.blobs) {
    std::uint64_t size = blob.bytes.size();
    append(*front, bytes_of(&size));
  }
  append(*front, bytes_of(packet.text.data(), packet.text.size()));
  packet.blobs.insert(packet.blobs.begin(), {.owner = front, .bytes = *front});
  for (Blob& blob : packet.blobs) {
    queued_bytes_ += blob.bytes.size();
    if (!blob.bytes.empty())
      channels_.at(static_cast<std::size_t>(channel)).push_back(std::move(blob));
  }
}

bool FrameEncoder::write_frame(std::vector<char>& out) {
  const std::uint8_t channel = channels_[0].empty() ? 1 : 0;
  auto& queue = channels_.at(channel);
  std::size_t length = 0;
  for (auto blob = queue.begin(); blob != queue.end() && length < largest_frame; ++blob) {
    length = std::min(largest_frame, length + blob->bytes.size());
  }
  if (length == 0) return false;
  FrameDecoder::FrameHeader header{.magic = magic,
                                   .version = wire_version,
                                   .channel = channel,
                                   .length = static_cast<std::uint32_t>(length)};
  append(out, bytes_of(&header));
  queued_bytes_ -= length;
  while (length > 0) {
    std::span<char>& bytes = queue.front().bytes;
    const std::size_t count = std::min(length, bytes.size());
    append(out, bytes.first(count));
    bytes = bytes.subspan(count);
    length -= count;
    if (bytes.empty()) queue.pop_front();
  }
  return true;
}

void FrameEncoder::write_heartbeat(std::vector<char>& out) {
  FrameDecoder::FrameHeader header{.magic = magic, .version = wire_version};
  append(out, bytes_of(&header));
}

void FrameDecoder::feed(std::span<const char> bytes, const Receive& receive) {
  while (!bytes.empty()) {
    if (frame_header_filled_ < sizeof frame_) {
      if (!pour(bytes, bytes_of(&frame_), frame_header_filled_)) return;
      check_frame();
    }
    const std::size_t count = std::min<std::size_t>(bytes.size(), frame_.length);
    assemble(channels_.at(frame_.channel), bytes.first(count), receive);
    bytes = bytes.subspan(count);
    frame_.length -= static_cast<std::uint32_t>(count);
    if (frame_.length == 0) frame_header_filled_ = 0;
  }
}

void FrameDecoder::check_frame() const {
  if (frame_.magic != magic) throw WireError("it does not speak Parasol's protocol in plain text");
  if (frame_.version != wire_version) {
    throw WireError("it speaks version " + std::to_string(frame_.version) +
                    " of the protocol, and this build version " + std::to_string(wire_version));
  }
  if (frame_.channel >= channels_.size() || frame_.length > largest_frame) {
    throw WireError("it sent a damaged frame");
  }
}

void FrameDecoder::assemble(Assembly& assembly, std::span<const char> bytes,
                            const Receive& receive) {
  while (true) {
    const std::span<char> piece = current_piece(assembly);
    const std::size_t before = assembly.filled;
    const bool is_full = pour(bytes, piece, assembly.filled);
    if (assembly.piece >= first_blob_piece && assembly.packet.blobs.back().on_filled != nullptr)
      assembly.packet.blobs.back().on_filled(piece.subspan(before, assembly.filled - before));
    if (!is_full) return;
    if (assembly.piece + 1 < first_blob_piece + assembly.header.blobs) {
      begin_next_piece(assembly);
    } else {
      receive(std::exchange(assembly, {}).packet);
    }
  }
}

std::span<char> FrameDecoder::current_piece(Assembly& assembly) {
  switch (assembly.piece) {
    case 0:
      return bytes_of(&assembly.header);
    case 1:
      return bytes_of(assembly.sizes.data(), assembly.sizes.size());
    case 2:
      return bytes_of(assembly.packet.text.data(), assembly.packet.text.size());
    default:
      return assembly.packet.blobs.back().bytes;
  }
}

void FrameDecoder::begin_next_piece(Assembly& assembly) {
  assembly.filled = 0;
  if (++assembly.piece >= first_blob_piece) {
    const std::uint64_t size = assembly.sizes[assembly.piece - first_blob_piece];
    assembly.packet.blobs.push_back(allocate_(size, assembly.packet.cold));
    return;
  }
  // Nothing is allocated before all that is known of the packet's size has been checked.
  std::size_t room = largest_packet_;
  const auto claim = [&](std::uint64_t bytes) {
    if (bytes > room) {
      throw WireError("it sent a message above the limit of " + std::to_string(largest_packet_) +
                      " bytes");
    }
    room -= bytes;
  };
  claim(assembly.header.text_bytes);
  claim(std::uint64_t{assembly.header.blobs} * blob_overhead);
  for (const std::uint64_t size : assembly.sizes) claim(size);
  assembly.sizes.resize(assembly.header.blobs);
  assembly.packet.text.resize(assembly.header.text_bytes);
  assembly.packet.cold = assembly.header.cold != 0;
}

}  // namespace parasol
