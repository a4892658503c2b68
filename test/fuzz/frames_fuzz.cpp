// The frame decoder on any bytes, in any pieces. What it accepts must survive a second trip.
#include <algorithm>
#include <cstdlib>

#include "actors/transport/frames.hpp"

namespace {

using namespace parasol;

constexpr std::size_t limit = 1U << 16U;

Blob allocate(std::size_t bytes, bool /*cold*/) {
  if (bytes > limit) std::abort();
  auto owner = std::make_shared<std::vector<char>>(bytes);
  return {.owner = owner, .bytes = *owner};
}

void check_round_trip(const Packet& packet) {
  FrameEncoder encoder;
  encoder.add(packet, Channel::bulk);
  std::vector<char> stream;
  while (encoder.write_frame(stream)) {
  }
  int packets = 0;
  FrameDecoder(allocate, limit).feed(stream, [&](const Packet& again) {
    const auto same = [](const Blob& a, const Blob& b) {
      return std::ranges::equal(a.bytes, b.bytes);
    };
    if (again.text == packet.text && std::ranges::equal(again.blobs, packet.blobs, same)) ++packets;
  });
  if (packets != 1 || encoder.queued_bytes() != 0) std::abort();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::size_t piece = 1 + data[0];
  std::span bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  FrameDecoder decoder(allocate, limit);
  try {
    for (; !bytes.empty(); bytes = bytes.subspan(std::min(piece, bytes.size()))) {
      decoder.feed(bytes.first(std::min(piece, bytes.size())), check_round_trip);
    }
  } catch (const WireError&) {
    return 0;
  }
  return 0;
}
