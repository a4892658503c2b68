#pragma once

#include <cstdint>

#include <c10/core/Device.h>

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
  bool enabled_;
  c10::DeviceType type_;
};

}  // namespace parasol
