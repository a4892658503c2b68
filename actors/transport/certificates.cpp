#include "actors/transport/certificates.hpp"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include "actors/transport/tls.hpp"
#include "data/files/atomic_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

using Key = std::shared_ptr<EVP_PKEY>;
using Certificate = std::shared_ptr<X509>;

void check(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot make a certificate");
}

Key new_key() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), &EVP_PKEY_free);
  check(key != nullptr);
  return key;
}

/// Without an issuer, it is an authority's own.
Certificate certify(const Key& key, const std::string& name, int days, const Key& signer,
                    const Certificate& issuer) {
  Certificate made(X509_new(), &X509_free);
  std::uint64_t serial = 0;
  check(RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1);
  X509_set_version(made.get(), X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made.get()), serial);
  // The nodes' clocks may be behind.
  X509_time_adj_ex(X509_getm_notBefore(made.get()), -1, 0, nullptr);
  X509_time_adj_ex(X509_getm_notAfter(made.get()), days, 0, nullptr);
  const std::string subject = fmt::format("{} {:016x}", name, serial);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(subject.c_str()), -1, -1, 0);
  X509_set_issuer_name(made.get(), X509_get_subject_name(issuer ? issuer.get() : made.get()));
  X509_set_pubkey(made.get(), key.get());
  const std::shared_ptr<X509_EXTENSION> role(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints,
                          issuer ? "critical,CA:FALSE" : "critical,CA:TRUE"),
      &X509_EXTENSION_free);
  check(X509_add_ext(made.get(), role.get(), -1) == 1);
  check(X509_sign(made.get(), signer.get(), nullptr) > 0);
  return made;
}

template <class Write>
void write_pem(const fs::path& path, mode_t permissions, Write write) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions));
  const std::shared_ptr<BIO> out(BIO_new_fd(file.get(), BIO_NOCLOSE), &BIO_free);
  if (file.get() < 0 || write(out.get()) != 1) throw write_error(path, std::strerror(errno));
}

}  // namespace

void write_certificates(const fs::path& folder, int days) {
  std::error_code error;
  for (const char* name : {authority_file, certificate_file, key_file}) {
    if (!fs::exists(folder / name, error)) continue;
    throw InputError("{} exists: choose another folder", (folder / name).string());
  }
  fs::create_directories(folder, error);
  if (error) throw InputError("cannot create {}: {}", folder.string(), error.message());

  const Key authority_key = new_key();
  const Key node_key = new_key();
  const Certificate authority =
      certify(authority_key, "Parasol authority", days, authority_key, {});
  const Certificate node = certify(node_key, "Parasol node", days, authority_key, authority);
  write_pem(folder / authority_file, 0644,
            [&](BIO* out) { return PEM_write_bio_X509(out, authority.get()); });
  write_pem(folder / certificate_file, 0644,
            [&](BIO* out) { return PEM_write_bio_X509(out, node.get()); });
  write_pem(folder / key_file, 0600, [&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, node_key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

}  // namespace parasol
