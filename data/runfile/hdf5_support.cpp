#include "data/runfile/hdf5_support.hpp"

#include <cerrno>
#include <cstring>
#include <string>
#include <string_view>

namespace parasol::hdf5 {

bool Error::is_stale() const { return std::string_view(what()) == std::strerror(ESTALE); }

std::unique_lock<std::recursive_mutex> enter() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

void throw_last_error() {
  std::string cause;
  const auto keep_innermost = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
  constexpr std::string_view marker = "error message = '";
  if (const auto at = cause.find(marker); at != std::string::npos) {
    cause = cause.substr(at + marker.size());
    cause = cause.substr(0, cause.find('\''));
  }
  throw Error(cause);
}

Handle::~Handle() {
  if (id_ < 0) return;
  const auto lock = enter();
  H5Idec_ref(id_);
}

Handle unlocked_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_sec2(*access));
  check(H5Pset_file_locking(*access, false, true));
  return access;
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(*type, H5T_VARIABLE));
  check(H5Tset_cset(*type, H5T_CSET_UTF8));
  return type;
}

}  // namespace parasol::hdf5
