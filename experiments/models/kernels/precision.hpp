#pragma once

#include <cstdint>
#include <optional>

#include <c10/core/Device.h>
#include <c10/core/ScalarType.h>

namespace parasol {

/// Of a training step's products and convolutions. Weights, gradients and losses are float32.
enum class Precision : std::uint8_t { float32, bf16 };

/// Whether this CPU multiplies bfloat16 itself. Emulating it would be slower than float32.
bool cpu_has_bf16();

/// While one exists, this thread's operators run as under torch.autocast, if `precision` says so.
class Autocast {
 public:
  Autocast(Precision precision, c10::Device device);
  Autocast(const Autocast&) = delete;
  Autocast& operator=(const Autocast&) = delete;
  ~Autocast();

 private:
  struct Mode {
    bool enabled;
    bool caches;
    c10::ScalarType dtype;
  };

  void apply(const Mode& mode) const;

  c10::DeviceType type_;
  std::optional<Mode> before_;
};

}  // namespace parasol
