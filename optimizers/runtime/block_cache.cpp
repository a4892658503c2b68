#include "optimizers/runtime/block_cache.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <new>

#include <c10/core/CPUAllocator.h>

namespace parasol {
namespace {

/// Lies just before a block's data.
struct Header {
  void* start;
  std::size_t bytes;
  /// Orders the idle blocks by when they were freed.
  std::uint64_t freed;
};

// What libtorch expects.
constexpr std::size_t alignment = 64;
constexpr std::size_t large_bytes = std::size_t{64} << 10U;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20U;
/// All blocks together stay within twice the most that were in use at once, and this.
constexpr std::size_t spare_bytes = std::size_t{16} << 20U;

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
  header_of(data) = {.start = start, .bytes = bytes, .freed = 0};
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
    shrink_to(0);
    peak_bytes_ = used_bytes_;
  }

  std::int64_t fresh_count() {
    const std::scoped_lock lock(mutex_);
    return fresh_count_;
  }

  std::size_t idle_bytes() {
    const std::scoped_lock lock(mutex_);
    return idle_bytes_;
  }

 private:
  void* take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    void* block = take_idle(bytes);
    if (block == nullptr) block = take_fresh(bytes);
    used_bytes_ += header_of(block).bytes;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    return block;
  }

  /// A slightly larger block will do, or shapes that vary would never find one. Null for none.
  void* take_idle(std::size_t bytes) {
    for (auto size = idle_.lower_bound(bytes);
         size != idle_.end() && size->first - bytes <= bytes / 4; ++size) {
      auto& blocks = size->second;
      if (blocks.empty()) continue;
      // The block freed last is the likeliest to be in the CPU's cache.
      void* block = blocks.back();
      blocks.pop_back();
      idle_bytes_ -= size->first;
      return block;
    }
    return nullptr;
  }

  /// Only this adds memory, so the steady state never pays for the bound.
  void* take_fresh(std::size_t bytes) {
    const std::size_t used = used_bytes_ + bytes;
    shrink_to(2 * std::max(peak_bytes_, used) + spare_bytes - used);
    ++fresh_count_;
    try {
      return new_block(bytes);
    } catch (const std::bad_alloc&) {
      shrink_to(0);
      return new_block(bytes);
    }
  }

  /// Frees the blocks that have been idle longest.
  void shrink_to(std::size_t most_idle_bytes) {
    if (idle_bytes_ <= most_idle_bytes) return;
    std::erase_if(idle_, [](const auto& size) { return size.second.empty(); });
    while (idle_bytes_ > most_idle_bytes) {
      const auto oldest = std::ranges::min_element(
          idle_, {}, [](const auto& size) { return header_of(size.second.front()).freed; });
      auto& blocks = oldest->second;
      std::free(header_of(blocks.front()).start);
      blocks.pop_front();
      idle_bytes_ -= oldest->first;
      if (blocks.empty()) idle_.erase(oldest);
    }
  }

  static void give_back(void* data) {
    if (data == nullptr) return;
    Header& header = header_of(data);
    if (header.bytes < large_bytes) {
      std::free(header.start);
      return;
    }
    BlockCache& cache = instance();
    const std::scoped_lock lock(cache.mutex_);
    header.freed = ++cache.freed_count_;
    cache.idle_[header.bytes].push_back(data);
    cache.idle_bytes_ += header.bytes;
    cache.used_bytes_ -= header.bytes;
  }

  std::mutex mutex_;
  /// By size, each in the order of freeing.
  std::map<std::size_t, std::deque<void*>> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  std::uint64_t freed_count_ = 0;
  std::int64_t fresh_count_ = 0;
};

}  // namespace

void install_block_cache() {
  static std::once_flag once;
  std::call_once(once, [] { c10::SetCPUAllocator(&BlockCache::instance()); });
}

void release_cached_blocks() { BlockCache::instance().release(); }

std::size_t cached_block_bytes() { return BlockCache::instance().idle_bytes(); }

std::int64_t fresh_block_count() { return BlockCache::instance().fresh_count(); }

}  // namespace parasol
