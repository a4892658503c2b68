#include "experiments/spec/code_hash.hpp"

#include <unistd.h>

#include <map>

#include "build_info.hpp"
#include "data/datasets/hashing.hpp"
#include "data/files/mapped_file.hpp"
#include "optimizers/runtime/own_library.hpp"

namespace parasol {
namespace {

std::string hash_of_file(const std::filesystem::path& path) {
  // A program may be executable without being readable.
  return hash_bytes(access(path.c_str(), R_OK) == 0 ? MappedFile(path).bytes() : "");
}

}  // namespace

std::string build_hash() {
  static const std::string hash = hash_of_file(own_library());
  return hash;
}

std::string code_hash(const std::string& part) {
  static const std::map<std::string, std::string> hashes{PARASOL_CODE_HASHES};
  const auto found = hashes.find(part);
  if (found != hashes.end()) return found->second;
  static const std::string program = hash_of_file("/proc/self/exe");
  return program;
}

}  // namespace parasol
