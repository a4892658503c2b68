// Mutual TLS 1.3 over bytes that somebody else carries.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

// NOLINTBEGIN(readability-identifier-naming)
struct ssl_ctx_st;
struct ssl_st;
// NOLINTEND(readability-identifier-naming)

namespace parasol {

inline constexpr const char* authority_file = "ca.pem";
inline constexpr const char* certificate_file = "node.pem";
inline constexpr const char* key_file = "node.key";

/// Trusts whoever holds a certificate of the folder's authority, under any host name.
class Credentials {
 public:
  /// Throws InputError if a file is missing, damaged or expired, or does not fit the others.
  explicit Credentials(const std::filesystem::path& folder);

 private:
  friend class TlsSession;
  std::shared_ptr<ssl_ctx_st> context_;
};

/// One connection's. Failures throw WireError.
class TlsSession {
 public:
  TlsSession(const Credentials& credentials, bool dialled);

  bool is_established() const;
  void receive(std::span<const char> encrypted,
               const std::function<void(std::span<const char>)>& on_plain);
  /// Appends what is ready for the socket, the handshake and alerts included. Until it is
  /// established, `plain` must be empty.
  void send(std::span<const char> plain, std::vector<char>& out);

 private:
  struct Carrier;

  std::shared_ptr<Carrier> carrier_;
  std::shared_ptr<ssl_st> session_;
};

}  // namespace parasol
