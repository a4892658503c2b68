#include "actors/transport/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <string>

#include <c10/util/ScopeExit.h>

#include "actors/transport/frames.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::string last_error() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "it cannot be read";
}

/// Empty if the context's own certificate passes.
std::string fault_of_own_certificate(SSL_CTX* context) {
  const std::unique_ptr<X509_STORE_CTX, decltype(&X509_STORE_CTX_free)> check(X509_STORE_CTX_new(),
                                                                              &X509_STORE_CTX_free);
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(context, static_cast<void*>(&chain));
  X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context),
                      SSL_CTX_get0_certificate(context), chain);
  if (X509_verify_cert(check.get()) == 1) return {};
  return X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get()));
}

}  // namespace

Credentials::Credentials(const std::filesystem::path& folder)
    : context_(SSL_CTX_new(TLS_method()), &SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  const auto refusal = [&](const char* name, const std::string& cause) {
    return InputError("cannot use {}: {}; make new files with 'parasol certs DIR'",
                      (folder / name).string(), cause);
  };
  const auto load = [&](const char* name, auto read) {
    if (read((folder / name).c_str()) != 1) throw refusal(name, last_error());
  };
  // A key with a passphrase must fail, not ask on a terminal that nobody watches.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  load(authority_file,
       [&](const char* path) { return SSL_CTX_load_verify_locations(context, path, nullptr); });
  load(certificate_file,
       [&](const char* path) { return SSL_CTX_use_certificate_chain_file(context, path); });
  load(key_file, [&](const char* path) {
    return SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1
               ? SSL_CTX_check_private_key(context)
               : 0;
  });
  if (const std::string fault = fault_of_own_certificate(context); !fault.empty()) {
    throw refusal(certificate_file, fault);
  }
  SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
  // The first is the fastest where the processor has AES.
  SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
}

/// Where OpenSSL reads and writes. Its own buffers would cost two more passes over every byte.
struct TlsSession::Carrier {
  std::span<const char> incoming;
  /// Takes what is written, unless `out` does.
  std::vector<char> waiting;
  std::vector<char>* out = nullptr;

  static int read(BIO* bio, char* into, int room) {
    std::span<const char>& rest = static_cast<Carrier*>(BIO_get_data(bio))->incoming;
    BIO_clear_retry_flags(bio);
    if (rest.empty()) {
      BIO_set_retry_read(bio);
      return -1;
    }
    const std::size_t count = std::min(rest.size(), static_cast<std::size_t>(room));
    std::copy_n(rest.data(), count, into);
    rest = rest.subspan(count);
    return static_cast<int>(count);
  }

  static int write(BIO* bio, const char* bytes, int count) {
    Carrier& own = *static_cast<Carrier*>(BIO_get_data(bio));
    std::vector<char>& target = own.out != nullptr ? *own.out : own.waiting;
    target.insert(target.end(), bytes, bytes + count);
    return count;
  }

  BIO* new_bio() {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "parasol");
      BIO_meth_set_read(made, read);
      BIO_meth_set_write(made, write);
      BIO_meth_set_ctrl(
          made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    BIO* bio = BIO_new(method);
    BIO_set_data(bio, this);
    return bio;
  }
};

TlsSession::TlsSession(const Credentials& credentials, bool dialled)
    : carrier_(std::make_shared<Carrier>()),
      session_(SSL_new(credentials.context_.get()), &SSL_free) {
  BIO* bio = carrier_->new_bio();
  SSL_set_bio(session_.get(), bio, bio);
  (dialled ? SSL_set_connect_state : SSL_set_accept_state)(session_.get());
  SSL_do_handshake(session_.get());
}

bool TlsSession::is_established() const { return SSL_is_init_finished(session_.get()) == 1; }

void TlsSession::receive(std::span<const char> encrypted,
                         const std::function<void(std::span<const char>)>& on_plain) {
  SSL* session = session_.get();
  carrier_->incoming = encrypted;
  const auto forget = c10::make_scope_exit([&] { carrier_->incoming = {}; });
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> plain;
  while (true) {
    ERR_clear_error();
    const int count = SSL_read(session, plain.data(), plain.size());
    if (count > 0) {
      on_plain({plain.data(), static_cast<std::size_t>(count)});
    } else if (SSL_get_error(session, count) == SSL_ERROR_WANT_READ) {
      return;
    } else {
      throw WireError("TLS failed: " + last_error());
    }
  }
}

void TlsSession::send(std::span<const char> plain, std::vector<char>& out) {
  out.insert(out.end(), carrier_->waiting.begin(), carrier_->waiting.end());
  carrier_->waiting.clear();
  if (plain.empty()) return;
  carrier_->out = &out;
  const int count = SSL_write(session_.get(), plain.data(), static_cast<int>(plain.size()));
  carrier_->out = nullptr;
  if (count <= 0) throw WireError("TLS failed: " + last_error());
}

}  // namespace parasol
