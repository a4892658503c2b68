#include "actors/transport/sockets.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

using Candidates = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Candidates look_up(const Address& address) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  const std::string host = address.host.empty() ? "0.0.0.0" : address.host;
  const int error =
      getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &wanted, &found);
  if (error != 0) throw std::runtime_error(gai_strerror(error));
  return {found, &freeaddrinfo};
}

Address address_of(const sockaddr* raw, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getnameinfo(raw, size, host.data(), host.size(), port.data(), port.size(),
                  NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return {.host = "unknown"};
  }
  std::string text = host.data();
  if (text.starts_with("::ffff:")) text.erase(0, std::strlen("::ffff:"));
  return {.host = text, .port = std::stoi(port.data())};
}

template <class Ask>
Address ask_address(int socket, Ask ask) {
  sockaddr_storage storage{};
  auto* raw = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  return ask(socket, raw, &size) == 0 ? address_of(raw, size) : Address{.host = "unknown"};
}

Descriptor new_socket(const addrinfo& candidate) {
  return Descriptor(socket(candidate.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

/// 0, or the cause of the failure.
int connect_within(int socket, const addrinfo& candidate, double seconds) {
  if (connect(socket, candidate.ai_addr, candidate.ai_addrlen) != 0 && errno != EINPROGRESS) {
    return errno;
  }
  pollfd waiting{.fd = socket, .events = POLLOUT, .revents = 0};
  if (poll(&waiting, 1, static_cast<int>(seconds * 1000)) <= 0) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  // Dialling a free local port again and again can end in a socket that talks to itself.
  const bool to_itself = own_address(socket).text() == peer_address(socket).text();
  return error == 0 && to_itself ? ECONNREFUSED : error;
}

std::vector<Interface> interfaces() {
  std::set<std::string> routed;
  std::ifstream routes("/proc/net/route");
  for (std::string name, destination, rest;
       routes >> name >> destination && std::getline(routes, rest);) {
    if (destination == "00000000") routed.insert(name);
  }
  std::vector<Interface> found;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return found;
  for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
    if (each->ifa_addr == nullptr || each->ifa_addr->sa_family != AF_INET ||
        (each->ifa_flags & IFF_UP) == 0) {
      continue;
    }
    found.push_back({.name = each->ifa_name,
                     .address = address_of(each->ifa_addr, sizeof(sockaddr_in)).host,
                     .has_default_route = routed.contains(each->ifa_name)});
  }
  freeifaddrs(first);
  return found;
}

}  // namespace

Address Address::parse(const std::string& text) {
  const auto colon = text.rfind(':');
  const auto port = colon == std::string::npos ? -1 : parse_integer(text.substr(colon + 1));
  if (!port || *port < 0 || *port > 65535) {
    throw InputError("'{}' is no address: write HOST:PORT, with a port up to 65535", text);
  }
  std::string host(trimmed(std::string_view(text).substr(0, colon)));
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return {.host = host, .port = static_cast<int>(*port)};
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool Address::is_loopback() const {
  const bool is_number = host.find_first_not_of("0123456789.") == std::string::npos;
  return host == "localhost" || host == "::1" || (is_number && host.starts_with("127."));
}

Descriptor listen_on(const Address& address) {
  const auto refusal = [&](std::string_view cause) {
    return InputError("cannot listen on {}: {}; choose another address, or port 0 for a free one",
                      address.text(), cause);
  };
  Candidates found(nullptr, &freeaddrinfo);
  try {
    // Of localhost's two addresses, a node is sure to try this one.
    found = look_up(address.host == "localhost" ? Address{"127.0.0.1", address.port} : address);
  } catch (const std::runtime_error& error) {
    throw refusal(error.what());
  }
  if (!address.is_loopback() && address_of(found->ai_addr, found->ai_addrlen).is_loopback()) {
    return listen_on({.host = "", .port = address.port});
  }
  Descriptor socket = new_socket(*found);
  // So that a run can start again at once, while its old connections linger.
  const int yes = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    throw refusal(errno == EADDRINUSE ? "the port is in use" : std::strerror(errno));
  }
  return socket;
}

Descriptor dial(const Address& address, double seconds) {
  const Candidates found = look_up(address);
  int error = 0;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    Descriptor socket = new_socket(*each);
    error = connect_within(socket.get(), *each, seconds);
    if (error == 0) return socket;
  }
  throw std::runtime_error(std::strerror(error));
}

Address own_address(int socket) { return ask_address(socket, getsockname); }

Address peer_address(int socket) { return ask_address(socket, getpeername); }

bool peer_is_same_user(int socket) {
  const Address peer = peer_address(socket);
  if (!peer.is_loopback()) return false;
  const std::string theirs = fmt::format(":{:04X}", peer.port);
  const std::string ours = fmt::format(":{:04X}", own_address(socket).port);
  const std::string established = "01";
  std::set<std::string> owners;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream rows(table);
    for (std::string row; std::getline(rows, row);) {
      std::array<std::string, 8> cells;
      std::istringstream words(row);
      for (auto& cell : cells) words >> cell;
      if (cells[1].ends_with(theirs) && cells[2].ends_with(ours) && cells[3] == established) {
        owners.insert(cells[7]);
      }
    }
  }
  return owners == std::set{std::to_string(geteuid())};
}

std::string best_address(const std::vector<Interface>& interfaces) {
  constexpr std::array bridges{"docker", "br-",     "virbr",  "lxcbr", "lxdbr",  "cni",
                               "podman", "flannel", "cilium", "cali",  "vboxnet"};
  std::string best;
  for (const Interface& each : interfaces) {
    if (Address{.host = each.address}.is_loopback()) continue;
    if (each.has_default_route) return each.address;
    const bool is_bridge =
        std::ranges::any_of(bridges, [&](const char* name) { return each.name.starts_with(name); });
    if (best.empty() && !is_bridge && !each.address.starts_with("169.254.")) best = each.address;
  }
  return best;
}

std::string reachable_address() {
  std::string address = best_address(interfaces());
  if (!address.empty()) return address;
  throw InputError("this machine has no address that others could reach: give --advertise HOST");
}

}  // namespace parasol
