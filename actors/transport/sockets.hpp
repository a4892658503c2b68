// Addresses, and TCP sockets before CAF takes them over.
#pragma once

#include <string>
#include <vector>

#include "data/files/atomic_file.hpp"

namespace parasol {

struct Address {
  /// A name or a number; empty for all of this machine's.
  std::string host;
  int port = 0;

  /// HOST:PORT, [IPv6]:PORT or :PORT. Throws InputError.
  static Address parse(const std::string& text);
  std::string text() const;
  /// By its spelling: no name but localhost counts.
  bool is_loopback() const;
  bool is_wildcard() const { return host.empty() || host == "0.0.0.0" || host == "::"; }
};

/// A machine's own name often stands for loopback, which is never what a listener means by it: it
/// becomes the wildcard. Throws InputError if the address cannot be had.
Descriptor listen_on(const Address& address);

/// Throws std::runtime_error with the system's cause.
Descriptor dial(const Address& address, double seconds);

Address own_address(int socket);
Address peer_address(int socket);

/// Whether the other end of a loopback connection belongs to this user, by the kernel's word.
bool peer_is_same_user(int socket);

struct Interface {
  std::string name;
  std::string address;
  bool has_default_route = false;
};

/// The address that other machines can best reach: never loopback, and never a container's bridge
/// unless all traffic leaves through it. Empty if there is none.
std::string best_address(const std::vector<Interface>& interfaces);

/// Of this machine. Throws InputError if there is none.
std::string reachable_address();

}  // namespace parasol
