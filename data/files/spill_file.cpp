#include "data/files/spill_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>
#include <span>

#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

namespace parasol {

class SpillFile::Blocks {
 public:
  explicit Blocks(std::filesystem::path neighbour) : neighbour_(std::move(neighbour)) {}
  Blocks(const Blocks&) = delete;
  Blocks& operator=(const Blocks&) = delete;
  ~Blocks() {
    for (const auto mapping : mappings_) munmap(mapping.data(), mapping.size());
    if (file_ >= 0) close(file_);
  }

  char* take(std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (auto reused = freed_.extract(bytes)) return reused.mapped();
    if (unused_.size() < bytes) grow(bytes);
    return std::exchange(unused_, unused_.subspan(bytes)).data();
  }

  void give_back(char* block, std::size_t bytes) {
    page_out(block, bytes);
    const std::scoped_lock lock(mutex_);
    freed_.emplace(bytes, block);
  }

  /// The file keeps what its neighbours in those pages hold.
  static void page_out(char* block, std::size_t bytes) {
    const std::size_t before =
        reinterpret_cast<std::uintptr_t>(block) % static_cast<std::size_t>(getpagesize());
    madvise(block - before, before + bytes, MADV_DONTNEED);
  }

 private:
  void grow(std::size_t at_least) {
    // A process may have only some tens of thousands of mappings.
    constexpr std::size_t unit = std::size_t{64} << 20U;
    const std::size_t bytes = (at_least + unit - 1) / unit * unit;
    if (file_ < 0) {
      std::string name = neighbour_.string() + ".XXXXXX";
      check((file_ = mkostemp(name.data(), O_CLOEXEC)) < 0 ? errno : 0);
      unlink(name.c_str());
    }
    // Without it, a full disk would show as a signal.
    check(posix_fallocate(file_, size_, static_cast<off_t>(bytes)));
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_, size_);
    check(start == MAP_FAILED ? errno : 0);
    size_ += static_cast<off_t>(bytes);
    unused_ = mappings_.emplace_back(static_cast<char*>(start), bytes);
  }

  void check(int error) const {
    if (error == 0) return;
    throw std::runtime_error(fmt::format("cannot keep what does not fit in memory beside {}: {}",
                                         neighbour_.string(), std::strerror(error)));
  }

  std::filesystem::path neighbour_;
  std::mutex mutex_;
  int file_ = -1;
  off_t size_ = 0;
  std::vector<std::span<char>> mappings_;
  std::span<char> unused_;
  std::multimap<std::size_t, char*> freed_;
};

SpillFile::SpillFile(std::filesystem::path neighbour)
    : blocks_(std::make_shared<Blocks>(std::move(neighbour))) {}

Tensor SpillFile::write(const void* elements, at::IntArrayRef shape, at::ScalarType type) const {
  constexpr std::size_t alignment = 64;
  const std::size_t bytes =
      static_cast<std::size_t>(c10::multiply_integers(shape)) * c10::elementSize(type);
  const std::size_t room = (bytes / alignment + 1) * alignment;
  char* block = blocks_->take(room);
  if (bytes > 0) std::memcpy(block, elements, bytes);
  Blocks::page_out(block, room);
  const auto release = [blocks = blocks_, block, room](void* /*data*/) {
    blocks->give_back(block, room);
  };
  return at::from_blob(block, shape, release, type);
}

}  // namespace parasol
