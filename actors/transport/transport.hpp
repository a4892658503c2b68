#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/transport/connection.hpp"
#include "actors/transport/sockets.hpp"

namespace parasol {

/// Never used twice.
using LinkId = std::int64_t;

/// Who is at the other end of a link.
struct Caller {
  Address address;
  /// By a certificate, or as this same user on loopback.
  bool authenticated = false;
};

/// A CAF broker that carries packets over all of a process's links, and watches them for silence.
/// Any thread may call it; no call waits, and one on a closed link does nothing.
class Transport {
 public:
  /// All are called on CAF's I/O thread. If on_packet throws, the link is closed.
  struct Hooks {
    FrameDecoder::Allocate allocate;
    std::function<void(LinkId, const Caller&, Packet)> on_packet;
    /// Not for a stranger that never got a packet through.
    std::function<void(LinkId, const std::string& reason)> on_close;
  };

  Transport(std::optional<Credentials> credentials, double timeout, Hooks hooks);
  /// Waits for the links that are parting.
  ~Transport();

  void accept_on(Descriptor listener);
  LinkId adopt(Descriptor dialled);
  void set_timeout(double seconds);

  /// Lets the link send packets of this size. Four such may wait to be sent to it.
  void trust(LinkId link, std::size_t largest_packet);
  void send(LinkId link, Packet packet, Channel channel);
  void drop(LinkId link, std::string reason);
  /// Gives the other end a moment to read what was sent and hang up, and then drops it.
  void part(LinkId link);

 private:
  class Links;
  struct Broker;
  std::unique_ptr<Broker> broker_;
};

}  // namespace parasol
