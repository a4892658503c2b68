#include "experiments/plugins/library.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <system_error>

#include "data/datasets/hashing.hpp"
#include "interface_stamp.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/own_library.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// parasol_add_plugin() puts the stamp there, as the C string "[MARK] what it was built for".
void check_stamp(std::string_view bytes, const fs::path& path) {
  constexpr std::string_view mark = "[Parasol plug-in] ";
  const auto found = bytes.starts_with("\177ELF") ? bytes.find(mark) : std::string_view::npos;
  if (found == std::string_view::npos) {
    throw InputError("{} is not a Parasol plug-in: build one as 'parasol new-rule' shows",
                     path.string());
  }
  std::string_view theirs = bytes.substr(found + mark.size(), 200);
  theirs = theirs.substr(0, theirs.find('\0'));
  if (theirs != PARASOL_INTERFACE_STAMP) {
    throw InputError("the plug-in {} was built for {}, and this is {}: build it again",
                     path.string(), theirs, PARASOL_INTERFACE_STAMP);
  }
}

/// The loader would map a file that is cut short, and crash on touching what is missing.
bool is_whole(std::string_view bytes) {
  Elf64_Ehdr header{};
  bytes.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize <= bytes.size();
}

}  // namespace

std::string contents_of(const fs::path& path, std::string_view fix) {
  std::error_code ignored;
  std::ifstream file;
  if (fs::is_regular_file(path, ignored)) file.open(path, std::ios::binary);
  if (!file.is_open()) throw InputError("cannot read {}: {}", path.string(), fix);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

Library::Library(fs::path path)
    : path_(std::move(path)),
      bytes_(contents_of(path_, "build the plug-in, and give --plugin its .so file")) {
  check_stamp(bytes_, path_);
  if (!is_whole(bytes_)) {
    throw InputError("the plug-in {} is cut short: build or copy it again", path_.string());
  }
  hash_ = hash_text(bytes_);
}

void Library::open() const {
  // It stays open: the loader would take a later file of the same number for this one.
  const int copy = memfd_create("parasol-plugin", MFD_CLOEXEC);
  if (copy < 0 || write(copy, bytes_.data(), bytes_.size()) != std::ssize(bytes_)) {
    throw std::system_error(errno, std::generic_category(), "cannot load " + path_.string());
  }
  const std::string name =
      fmt::format("/proc/{}/fd/{}", fs::read_symlink("/proc/self").string(), copy);
  // A plug-in finds Parasol's code among the global symbols, where a host may not have put it.
  dlopen(own_library().c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  if (dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL) != nullptr) return;
  std::string_view cause = dlerror();
  if (cause.starts_with(name)) cause.remove_prefix(name.size() + 2);
  throw InputError("cannot load the plug-in {} ({}): define or link what it lacks", path_.string(),
                   cause);
}

}  // namespace parasol
