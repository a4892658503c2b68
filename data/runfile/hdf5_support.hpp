#pragma once

#include <mutex>
#include <stdexcept>
#include <utility>

#include <hdf5.h>

namespace parasol::hdf5 {

/// An HDF5 call failed. The message is the system's cause where there is one.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// Whether another machine has replaced the file since it was opened.
  bool is_stale() const;
};

/// Hold this around every use of the library: not every build of it is thread-safe. It also stops
/// the library from printing its own errors.
[[nodiscard]] std::unique_lock<std::recursive_mutex> enter();

[[noreturn]] void throw_last_error();

template <class Result>
Result check(Result result) {
  if (result < 0) throw_last_error();
  return result;
}

/// Owns an identifier of any kind. Throws if the call that made it failed.
class Handle {
 public:
  Handle() = default;
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  hid_t operator*() const { return id_; }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

/// Access properties without file locks, which many cluster file systems lack.
Handle unlocked_access();

/// Variable-length UTF-8, which h5py reads as str.
Handle text_type();

}  // namespace parasol::hdf5
