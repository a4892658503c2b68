#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "actors/wire/connection.hpp"
#include "actors/wire/sockets.hpp"

namespace parasol {

/// Never used twice.
using LinkId = std::int64_t;

/// Who is at the other end of a link.
struct Caller {
  Address address;
  /// By a certificate, or as this same user on loopback.
  bool authenticated = false;
};

/// A CAF broker that carries parcels over all of a process's links, and watches them for silence.
/// Any thread may call it; no call waits, and one on a closed link does nothing.
class Switchboard {
 public:
  /// All are called on CAF's I/O thread. If on_parcel throws, the link is closed.
  struct Hooks {
    FrameDecoder::Allocate allocate;
    std::function<void(LinkId, const Caller&, Parcel)> on_parcel;
    /// Not for a stranger that never got a parcel through.
    std::function<void(LinkId, const std::string& reason)> on_close;
  };

  Switchboard(std::optional<Credentials> credentials, double timeout, Hooks hooks);
  /// Waits for the links that are parting.
  ~Switchboard();

  void accept_on(Descriptor listener);
  LinkId adopt(Descriptor dialled);
  void set_timeout(double seconds);

  /// Lets the link send parcels of this size. Four such may wait to be sent to it.
  void trust(LinkId link, std::size_t largest_parcel);
  void send(LinkId link, Parcel parcel, Lane lane);
  void drop(LinkId link, std::string reason);
  /// Gives the other end a moment to read what was sent and hang up, and then drops it.
  void part(LinkId link);

 private:
  class Links;
  struct Broker;
  std::unique_ptr<Broker> broker_;
};

}  // namespace parasol
