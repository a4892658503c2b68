#pragma once

#include <optional>

#include <c10/core/StreamGuard.h>

#include "optimizers/tensor.hpp"

namespace parasol {

/// Puts a compute thread on its own stream of a GPU, for one job. On the CPU it does
/// nothing.
///
/// Actors do their maths on the GPU's default stream, so messages order that by themselves. A job
/// begins after what that stream holds, and that stream goes on after the job. Both waits are
/// events on the GPU: the host waits for neither.
class OwnStream {
 public:
  explicit OwnStream(c10::Device device);
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  /// For each tensor that the job takes in: its memory is not used again while this stream reads
  /// it.
  void borrow(const Tensor& tensor) const;
  /// The same for each that it leaves to the actors.
  void hand_over(const Tensor& tensor) const;
  /// Call it before any actor may hear that the job has stopped.
  void finish() const;

 private:
  std::optional<c10::StreamGuard> guard_;
};

}  // namespace parasol
