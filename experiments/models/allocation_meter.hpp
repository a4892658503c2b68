#pragma once

namespace parasol {

/// Counts the tensors that are made while it exists. One at a time.
class AllocationMeter {
 public:
  AllocationMeter();
  AllocationMeter(const AllocationMeter&) = delete;
  AllocationMeter& operator=(const AllocationMeter&) = delete;
  ~AllocationMeter();

  /// Of those that are still alive.
  double bytes() const;
};

}  // namespace parasol
