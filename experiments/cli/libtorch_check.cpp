// libtorch's classes change their layout between versions, while its files keep their names. So a
// program stops here, before its own start-up code, if the loader has given it another version.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include <torch/version.h>

#ifdef TORCH_ABI_VERSION

namespace {

/// The bytes of a version are major, minor and patch, from the top.
unsigned part(std::uint64_t version, unsigned place) { return version >> (56 - 8 * place) & 0xFFU; }

__attribute__((constructor(101))) void check_libtorch() {
  void* const symbol = dlsym(RTLD_DEFAULT, "aoti_torch_abi_version");
  const std::uint64_t found =
      symbol != nullptr ? reinterpret_cast<std::uint64_t (*)()>(symbol)() : 0;
  if (found == TORCH_ABI_VERSION) return;
  std::fputs("parasol: this program was built for libtorch " TORCH_VERSION ", and has loaded ",
             stderr);
  if (Dl_info library{}; part(found, 0) > 0 && dladdr(symbol, &library) != 0) {
    std::fprintf(stderr, "%u.%u.%u from %s", part(found, 0), part(found, 1), part(found, 2),
                 library.dli_fname);
  } else {
    std::fputs("an older one", stderr);
  }
  std::fputs(": build it again, or install torch==" TORCH_VERSION "\n", stderr);
  _exit(1);
}

}  // namespace

#endif
