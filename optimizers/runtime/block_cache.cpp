#include "optimizers/runtime/block_cache.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <mutex>
#include <new>
#include <unordered_map>
#include <vector>

#include <c10/core/CPUAllocator.h>

namespace parasol {
namespace {

/// Lies just before a block's data.
struct Header {
  void* start;
  std::size_t bytes;
};

// What libtorch expects.
constexpr std::size_t alignment = 64;
constexpr std::size_t large_bytes = std::size_t{64} << 10U;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;

Header& header_of(void* data) { return static_cast<Header*>(data)[-1]; }

void* new_block(std::size_t bytes) {
  std::size_t room = alignment + sizeof(Header) + bytes;
  void* start = nullptr;
  if (bytes < 2 * huge_page_bytes) {
    // Aligning it ourselves keeps to malloc's fast path, which posix_memalign() lacks.
    start = std::malloc(room);
  } else if (posix_memalign(&start, huge_page_bytes, room) == 0) {
    madvise(start, room, MADV_HUGEPAGE);
  }
  if (start == nullptr) throw std::bad_alloc();
  void* data = static_cast<Header*>(start) + 1;
  room -= sizeof(Header);
  std::align(alignment, bytes, data, room);
  header_of(data) = {.start = start, .bytes = bytes};
  return data;
}

class BlockCache final : public c10::Allocator {
 public:
  /// Never destroyed: tensors may outlive every other static.
  static BlockCache& instance() {
    static auto* const cache = new BlockCache;
    return *cache;
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = bytes >= large_bytes ? take(bytes) : new_block(bytes);
    return {data, data, &give_back, c10::Device(c10::kCPU)};
  }

  c10::DeleterFnPtr raw_deleter() const override { return &give_back; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

  void release() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [bytes, blocks] : idle_) {
      for (void* block : blocks) std::free(header_of(block).start);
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
    const auto [start, bytes] = header_of(data);
    if (bytes < large_bytes) {
      std::free(start);
      return;
    }
    BlockCache& cache = instance();
    const std::scoped_lock lock(cache.mutex_);
    cache.idle_[bytes].push_back(data);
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
