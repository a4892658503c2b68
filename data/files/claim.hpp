#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "data/files/process_mark.hpp"

namespace parasol {

/// One process's right to a piece of work, among processes and machines that share a folder. It
/// needs no file locks. It ends with its owner: at once on the same host, and elsewhere when it has
/// not been renewed for its lease.
class Claim {
 public:
  /// Null if somebody else holds it. Throws std::runtime_error if the folder cannot be written.
  static std::unique_ptr<Claim> take(const std::filesystem::path& stem, double lease_seconds);
  static std::optional<ProcessMark> holder(const std::filesystem::path& stem);

  Claim(std::filesystem::path stem, int generation)
      : stem_(std::move(stem)), generation_(generation) {}
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  void renew() const;

 private:
  std::filesystem::path stem_;
  int generation_;
};

}  // namespace parasol
