#include "data/files/spill_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <mutex>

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
    page_out({block, bytes});
    const std::scoped_lock lock(mutex_);
    freed_.emplace(bytes, block);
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

struct SpillFile::Block {
  std::shared_ptr<Blocks> owner;
  char* start = nullptr;
  std::size_t bytes = 0;

  static void release(void* context) {
    const std::unique_ptr<Block> block(static_cast<Block*>(context));
    block->owner->give_back(block->start, block->bytes);
  }
};

SpillFile::SpillFile(std::filesystem::path neighbour)
    : blocks_(std::make_shared<Blocks>(std::move(neighbour))) {}

Tensor SpillFile::tensor(at::IntArrayRef shape, at::ScalarType type) const {
  constexpr std::size_t alignment = 64;
  const std::size_t bytes =
      static_cast<std::size_t>(c10::multiply_integers(shape)) * c10::elementSize(type);
  const std::size_t room = (bytes / alignment + 1) * alignment;
  char* start = blocks_->take(room);
  return at::for_blob(start, shape)
      .context(new Block{.owner = blocks_, .start = start, .bytes = room}, &Block::release)
      .options(type)
      .make_tensor();
}

Tensor SpillFile::write(const void* elements, at::IntArrayRef shape, at::ScalarType type) const {
  Tensor written = tensor(shape, type);
  if (written.numel() == 0) return written;
  std::memcpy(written.data_ptr(), elements, written.nbytes());
  page_out({static_cast<const char*>(written.const_data_ptr()), written.nbytes()});
  return written;
}

Tensor SpillFile::blank(std::size_t bytes) const {
  return tensor({static_cast<std::int64_t>(bytes)}, at::kByte);
}

bool SpillFile::holds(const Tensor& tensor) {
  return tensor.has_storage() && tensor.storage().data_ptr().get_deleter() == &Block::release;
}

void SpillFile::page_out(std::span<const char> bytes) {
  // The file keeps what these pages hold, also of their neighbours.
  const std::size_t before =
      reinterpret_cast<std::uintptr_t>(bytes.data()) % static_cast<std::size_t>(getpagesize());
  // NOLINTNEXTLINE(*-const-cast): the bytes stay as they are.
  madvise(const_cast<char*>(bytes.data()) - before, before + bytes.size(), MADV_DONTNEED);
}

}  // namespace parasol
