#include "experiments/cli/versions.hpp"

#include <openssl/crypto.h>
#include <zip.h>

#include <fmt/format.h>
#include <xxhash.h>
#include <zlib.h>

#include "experiments/runs/provenance.hpp"
#include "header_versions.hpp"

namespace parasol {
namespace {

std::string fact(const char* key) { return std::get<std::string>(provenance().at(key)); }

/// 90100 is 9.1.0.
std::string dotted(unsigned number) {
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> library_versions() {
  return {{"libtorch", fact("libtorch_version")},
          {"CAF", fact("caf_version")},
          {"HDF5", fact("hdf5_version")},
          {"Boost", fact("boost_version")},
          {"OpenSSL", OpenSSL_version(OPENSSL_VERSION_STRING)},
          {"fmt", dotted(FMT_VERSION)},
          {"nlohmann-json", PARASOL_JSON_VERSION},
          {"toml++", PARASOL_TOML_VERSION},
          {"libzip", zip_libzip_version()},
          {"zlib", zlibVersion()},
          {"xxHash", dotted(XXH_versionNumber())}};
}

std::string describe_versions() {
  std::string text = fmt::format("parasol {} (commit {}, built by {})\n", fact("parasol_version"),
                                 fact("git_commit"), fact("compiler"));
  for (const auto& [name, version] : library_versions()) {
    text += fmt::format("  {:<15}{}\n", name, version);
  }
  return text;
}

}  // namespace parasol
