#include "optimizers/runtime/block_cache.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <mutex>
#include <new>
#include <unordered_map>
#include <vector>

#include <c10/core/CPUAllocator.h>

namespace parasol {
namespace {

// A block starts with its size, padded to the alignment that libtorch expects.
constexpr std::size_t header_bytes = 64;
constexpr std::size_t large_bytes = std::size_t{64} << 10U;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

void* new_block(std::size_t bytes) {
  const bool huge = bytes >= 2 * huge_page_bytes;
  void* block = nullptr;
  if (posix_memalign(&block, huge ? huge_page_bytes : header_bytes, header_bytes + bytes) != 0) {
    throw std::bad_alloc();
  }
  if (huge) madvise(block, header_bytes + bytes, MADV_HUGEPAGE);
  *static_cast<std::size_t*>(block) = bytes;
  return block;
}

class BlockCache final : public c10::Allocator {
 public:
  /// Never destroyed: tensors may outlive every other static.
  static BlockCache& instance() {
    static auto* const cache = new BlockCache;
    return *cache;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    void* block = bytes >= large_bytes ? take(bytes) : new_block(bytes);
    void* data = static_cast<char*>(block) + header_bytes;
    return {data, data, &give_back, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &give_back; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [bytes, blocks] : idle_) {
      for (void* block : blocks) std::free(block);
    }
    idle_.clear();
  }

  std::int64_t fresh_count() {
    const std::scoped_lock lock(mutex_);
    return fresh_count_;
  }

 private:
  void* take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    auto& blocks = idle_[bytes];
    if (blocks.empty()) {
      ++fresh_count_;
      return new_block(bytes);
    }
    // The block freed last is the likeliest to be in the processor's cache.
    void* block = blocks.back();
    blocks.pop_back();
    return block;
  }

  static void give_back(void* data) {
    if (data == nullptr) return;
    void* block = static_cast<char*>(data) - header_bytes;
    const std::size_t bytes = *static_cast<std::size_t*>(block);
    if (bytes < large_bytes) {
      std::free(block);
      return;
    }
    BlockCache& cache = instance();
    const std::scoped_lock lock(cache.mutex_);
    cache.idle_[bytes].push_back(block);
  }

  std::mutex mutex_;
  std::unordered_map<std::size_t, std::vector<void*>> idle_;
  std::int64_t fresh_count_ = 0;
};

}  // namespace

void install_block_cache() {
  static std::once_flag once;
  std::call_once(once, [] { c10::SetCPUAllocator(&BlockCache::instance(), /*priority=*/1); });
}

void release_cached_blocks() { BlockCache::instance().release(); }

std::int64_t fresh_block_count() { return BlockCache::instance().fresh_count(); }

}  // namespace parasol
