#include "test/gpu/mock/race_checker.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/ranges.h>

#include "test/gpu/mock/machine.hpp"

namespace parasol::mock {
namespace {

constexpr std::uintptr_t gpu_mark = std::uintptr_t{0x5a5a} << 48U;
constexpr std::uintptr_t address_bits = (std::uintptr_t{1} << 48U) - 1;

bool covers(const Knowledge& known, const Knowledge& needed) {
  return std::ranges::all_of(needed, [&](const auto& entry) {
    const auto found = known.find(entry.first);
    return found != known.end() && found->second >= entry.second;
  });
}

/// What other programs take once the run has made its plan.
double late_bytes() {
  const char* megabytes = std::getenv("MOCK_LATE_MB");
  return megabytes != nullptr ? 1e6 * std::stod(megabytes) : 0;
}

const std::vector<MockGpu>& gpus() {
  static const auto at_start = visible_gpus();
  return at_start;
}

}  // namespace

// NOLINTBEGIN(performance-no-int-to-ptr)
void* host_address(const void* on_gpu) {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(on_gpu) & address_bits);
}

static void* gpu_address(const void* on_host) {  // NOLINT(misc-use-anonymous-namespace)
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(on_host) | gpu_mark);
}
// NOLINTEND(performance-no-int-to-ptr)

bool is_gpu_address(std::uintptr_t bits) { return (bits & ~address_bits) == gpu_mark; }

void foul(const std::string& what) {
  fmt::print(stderr, "mock GPU: {}\n", what);
  std::abort();
}

RaceChecker& RaceChecker::instance() {
  static auto* const race_checker = new RaceChecker;
  return *race_checker;
}

GpuMemory RaceChecker::memory(int gpu) {
  const std::scoped_lock lock(mutex_);
  GpuMemory now = memory_[gpu];
  now.free = gpus().at(gpu).total - gpus().at(gpu).others - late_bytes() - now.held;
  return now;
}

void* RaceChecker::allocate(std::size_t bytes, c10::Stream stream) {
  const int gpu = key_of(stream).first;
  TORCH_CHECK_WITH(OutOfMemoryError, static_cast<double>(bytes) <= memory(gpu).free,
                   "CUDA out of memory. Tried to allocate ", bytes, " bytes. GPU ", gpu,
                   " has a total capacity of less.");
  void* room = std::aligned_alloc(64, bytes / 64 * 64 + 64);
  // As floats these are NaN, which shows if anything reads them.
  std::memset(room, 0xff, bytes);
  const std::scoped_lock lock(mutex_);
  memory_[gpu].held += static_cast<double>(bytes);
  memory_[gpu].peak = std::max(memory_[gpu].peak, memory_[gpu].held);
  blocks_[gpu_address(room)] = {.bytes = bytes, .home = key_of(stream)};
  return gpu_address(room);
}

void RaceChecker::release(void* address) {
  const std::scoped_lock lock(mutex_);
  const Block block = blocks_.extract(address).mapped();
  // The allocator gives it to its home stream at once, but for streams that it was told of.
  for (const auto& use : block.used) {
    if (block.kept_for.contains(use.first) || covers(streams_[block.home], {use})) continue;
    foul(fmt::format("{} bytes of stream {} were freed while stream {} may still use them",
                     block.bytes, block.home, use.first));
  }
  memory_[block.home.first].held -= static_cast<double>(block.bytes);
  std::free(host_address(address));
}

RaceChecker::Block& RaceChecker::block_at(const void* address) {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) foul("an address lies on no GPU");
  return std::prev(after)->second;
}

void RaceChecker::keep_for(void* address, c10::Stream stream) {
  const std::scoped_lock lock(mutex_);
  block_at(address).kept_for.insert(key_of(stream));
}

void RaceChecker::queue(c10::Stream stream, const std::vector<Use>& uses, const std::string& what) {
  const std::scoped_lock lock(mutex_);
  const StreamKey key = key_of(stream);
  Knowledge& known = streams_[key];
  const std::int64_t place = ++known[key];
  for (const auto& [address, writes] : uses) {
    Block& block = block_at(address);
    if (block.home.first != key.first && what != "copy") foul(what + " reaches into another GPU");
    if (!covers(known, writes ? block.used : block.written)) {
      foul(fmt::format("{} on stream {} races for {} bytes of stream {}", what, key, block.bytes,
                       block.home));
    }
    block.used[key] = place;
    if (writes) block.written = {{key, place}};
  }
}

Knowledge RaceChecker::record(c10::Stream stream) {
  const std::scoped_lock lock(mutex_);
  return streams_[key_of(stream)];
}

void RaceChecker::wait(c10::Stream stream, const Knowledge& event) {
  const std::scoped_lock lock(mutex_);
  Knowledge& known = streams_[key_of(stream)];
  for (const auto& [key, place] : event) known[key] = std::max(known[key], place);
}

void RaceChecker::note_host_wait(c10::Stream stream) {
  const std::scoped_lock lock(mutex_);
  ++host_waits_[key_of(stream)];
}

std::string RaceChecker::report() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> rows;
  rows.reserve(streams_.size());
  for (auto& [key, known] : streams_) {
    rows.push_back(fmt::format(R"({{"slot": {}, "stream": {}, "work": {}, "waits": {}}})",
                               gpus().at(key.first).slot, key.second, known[key],
                               host_waits_[key]));
  }
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

}  // namespace parasol::mock
