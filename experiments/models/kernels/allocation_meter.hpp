#pragma once

#include <mutex>

namespace parasol {

/// Counts the tensors that this thread makes while it exists. It stands in for libtorch's allocator
/// meanwhile, so a second one waits for it.
class AllocationMeter {
 public:
  AllocationMeter();
  AllocationMeter(const AllocationMeter&) = delete;
  AllocationMeter& operator=(const AllocationMeter&) = delete;
  ~AllocationMeter();

  /// Of those that are still alive.
  double bytes() const;

 private:
  std::scoped_lock<std::mutex> only_one_;
};

}  // namespace parasol
