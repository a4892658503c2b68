#pragma once

#include <optional>

#include "actors/transport/frames.hpp"
#include "actors/transport/tls.hpp"

namespace parasol {

/// What one end of a link makes of its bytes, without the socket. Failures throw WireError.
class Connection {
 public:
  /// `credentials` may be null.
  Connection(const Credentials* credentials, bool dialled, FrameDecoder::Allocate allocate);

  /// Until then a stranger may send one small packet.
  void trust(std::size_t largest_packet);
  /// Whether it has been trusted, or waits for that.
  bool has_spoken() const { return trusted_ || packets_ > 0; }

  void queue(Packet packet, Channel channel);
  void receive(std::span<const char> bytes, const FrameDecoder::Receive& on_packet);

  /// Appends frames until `room` bytes are used up or nothing is left. With `heartbeat`, it appends
  /// something in any case.
  void write(std::vector<char>& out, std::size_t room, bool heartbeat);

 private:
  std::optional<TlsSession> tls_;
  FrameEncoder encoder_;
  FrameDecoder decoder_;
  std::vector<char> plain_;
  std::size_t most_queued_;
  bool trusted_ = false;
  int packets_ = 0;
};

}  // namespace parasol
