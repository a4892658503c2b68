#include "experiments/models/kernels/allocation_meter.hpp"

#include <mutex>
#include <unordered_map>

#include <c10/core/CPUAllocator.h>
#include <c10/util/ScopeExit.h>

namespace parasol {
namespace {

std::mutex meter_mutex;
thread_local bool is_metered = false;

/// Hands out the usual allocator's own pointers, so either may free what the other made.
struct CountingAllocator final : c10::Allocator {
  /// Never destroyed: tensors may outlive every other static.
  static CountingAllocator& instance() {
    static auto* const allocator = new CountingAllocator;
    return *allocator;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    const std::scoped_lock lock(mutex);
    if (!is_metered) return usual->allocate(bytes);
    void* data = usual->raw_allocate(bytes);
    sizes[data] = bytes;
    return {data, data, &release, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &release; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  static void release(void* data) {
    CountingAllocator& self = instance();
    const std::scoped_lock lock(self.mutex);
    self.sizes.erase(data);
    self.usual->raw_deallocate(data);
  }

  c10::Allocator* usual = nullptr;
  std::mutex mutex;
  std::unordered_map<void*, std::size_t> sizes;
};

}  // namespace

double bytes_kept_by(const std::function<void()>& work) {
  const std::scoped_lock only_one(meter_mutex);
  CountingAllocator& counter = CountingAllocator::instance();
  {
    const std::scoped_lock lock(counter.mutex);
    counter.sizes.clear();
    counter.usual = c10::GetCPUAllocator();
    is_metered = true;
    c10::SetCPUAllocator(&counter);
  }
  const auto stop = c10::make_scope_exit([&] {
    is_metered = false;
    c10::SetCPUAllocator(counter.usual);
  });
  work();
  const std::scoped_lock lock(counter.mutex);
  double total = 0;
  for (const auto& [data, size] : counter.sizes) total += static_cast<double>(size);
  return total;
}

}  // namespace parasol
