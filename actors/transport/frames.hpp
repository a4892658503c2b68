// The wire format, which docs/nodes.md lays out: packets cut into frames, in two channels.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <vector>

namespace parasol {

inline constexpr std::uint8_t wire_version = 1;
inline constexpr std::size_t largest_frame = std::size_t{256} << 10U;

/// What came in is not our format, or breaks a limit.
class WireError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Raw bytes, which travel without being copied into a message first.
struct Blob {
  std::shared_ptr<void> owner;
  std::span<char> bytes;
  /// If set, the decoder passes it each part that it has filled.
  void (*on_filled)(std::span<const char>) = nullptr;
};

struct Packet {
  std::vector<std::uint8_t> text{};
  std::vector<Blob> blobs{};
  /// The receiver will only store it, and so may keep it on disk.
  bool cold = false;
};

/// Each channel keeps its order. A control packet overtakes all bulk frames that are not yet
/// written.
enum class Channel : std::uint8_t { control, bulk };

class FrameEncoder {
 public:
  void add(Packet packet, Channel channel);
  /// Appends the next frame. False if there is none.
  bool write_frame(std::vector<char>& out);
  /// A frame without contents, as a sign of life.
  static void write_heartbeat(std::vector<char>& out);

  std::size_t queued_bytes() const { return queued_bytes_; }

 private:
  std::array<std::deque<Blob>, 2> channels_;
  std::size_t queued_bytes_ = 0;
};

class FrameDecoder {
 public:
  using Allocate = std::function<Blob(std::size_t bytes, bool cold)>;
  using Receive = std::function<void(Packet)>;

  FrameDecoder(Allocate allocate, std::size_t largest_packet)
      : allocate_(std::move(allocate)), largest_packet_(largest_packet) {}

  void set_largest_packet(std::size_t bytes) { largest_packet_ = bytes; }

  /// Takes any piece of the stream. After a WireError the decoder is of no more use.
  void feed(std::span<const char> bytes, const Receive& receive);

 private:
  struct FrameHeader {
    std::array<char, 4> magic{};
    std::uint8_t version = 0;
    std::uint8_t channel = 0;
    std::uint16_t unused = 0;
    std::uint32_t length = 0;
  };
  struct PacketHeader {
    std::uint64_t text_bytes = 0;
    std::uint32_t blobs = 0;
    std::uint32_t cold = 0;
  };
  /// One channel's packet so far. Its pieces are the header, the blobs' sizes, the text and each
  /// blob.
  struct Assembly {
    PacketHeader header;
    std::vector<std::uint64_t> sizes;
    Packet packet;
    std::size_t piece = 0;
    std::size_t filled = 0;
  };
  friend class FrameEncoder;

  void check_frame() const;
  void assemble(Assembly& assembly, std::span<const char> bytes, const Receive& receive);
  static std::span<char> current_piece(Assembly& assembly);
  void begin_next_piece(Assembly& assembly);

  Allocate allocate_;
  std::size_t largest_packet_;
  FrameHeader frame_;
  std::size_t frame_header_filled_ = 0;
  std::array<Assembly, 2> channels_;
};

}  // namespace parasol
