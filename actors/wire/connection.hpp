#pragma once

#include <optional>

#include "actors/wire/frames.hpp"
#include "actors/wire/tls.hpp"

namespace parasol {

/// What one end of a link makes of its bytes, without the socket. Failures throw WireError.
class Connection {
 public:
  /// `credentials` may be null.
  Connection(const Credentials* credentials, bool dialled, FrameDecoder::Allocate allocate);

  /// Until then a stranger may send one small parcel.
  void trust(std::size_t largest_parcel);
  /// Whether it has been trusted, or waits for that.
  bool has_spoken() const { return trusted_ || parcels_ > 0; }

  void queue(Parcel parcel, Lane lane);
  void receive(std::span<const char> bytes, const FrameDecoder::Receive& on_parcel);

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
  int parcels_ = 0;
};

}  // namespace parasol
