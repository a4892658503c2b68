#include "test/cards/pretend/referee.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/ranges.h>

#include "test/cards/pretend/machine.hpp"

namespace parasol::pretend {
namespace {

constexpr std::uintptr_t card_mark = std::uintptr_t{0x5a5a} << 48U;
constexpr std::uintptr_t address_bits = (std::uintptr_t{1} << 48U) - 1;

bool covers(const Knowledge& known, const Knowledge& needed) {
  return std::ranges::all_of(needed, [&](const auto& entry) {
    const auto found = known.find(entry.first);
    return found != known.end() && found->second >= entry.second;
  });
}

/// What other programs take once the run has made its plan.
double late_bytes() {
  const char* megabytes = std::getenv("PRETEND_LATE_MB");
  return megabytes != nullptr ? 1e6 * std::stod(megabytes) : 0;
}

const std::vector<PretendCard>& cards() {
  static const auto at_start = visible_cards();
  return at_start;
}

}  // namespace

// NOLINTBEGIN(performance-no-int-to-ptr)
void* host_address(const void* on_card) {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(on_card) & address_bits);
}

static void* card_address(const void* on_host) {  // NOLINT(misc-use-anonymous-namespace)
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(on_host) | card_mark);
}
// NOLINTEND(performance-no-int-to-ptr)

bool is_card_address(std::uintptr_t bits) { return (bits & ~address_bits) == card_mark; }

void foul(const std::string& what) {
  fmt::print(stderr, "pretend card: {}\n", what);
  std::abort();
}

Referee& Referee::instance() {
  static auto* const referee = new Referee;
  return *referee;
}

CardMemory Referee::memory(int card) {
  const std::scoped_lock lock(mutex_);
  CardMemory now = memory_[card];
  now.free = cards().at(card).total - cards().at(card).others - late_bytes() - now.held;
  return now;
}

void* Referee::allocate(std::size_t bytes, c10::Stream stream) {
  const int card = key_of(stream).first;
  TORCH_CHECK_WITH(OutOfMemoryError, static_cast<double>(bytes) <= memory(card).free,
                   "CUDA out of memory. Tried to allocate ", bytes, " bytes. GPU ", card,
                   " has a total capacity of less.");
  void* room = std::aligned_alloc(64, bytes / 64 * 64 + 64);
  // As floats these are NaN, which shows if anything reads them.
  std::memset(room, 0xff, bytes);
  const std::scoped_lock lock(mutex_);
  memory_[card].held += static_cast<double>(bytes);
  memory_[card].peak = std::max(memory_[card].peak, memory_[card].held);
  blocks_[card_address(room)] = {.bytes = bytes, .home = key_of(stream)};
  return card_address(room);
}

void Referee::release(void* address) {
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

Referee::Block& Referee::block_at(const void* address) {
  const auto after = blocks_.upper_bound(address);
  if (after == blocks_.begin()) foul("an address lies on no card");
  return std::prev(after)->second;
}

void Referee::keep_for(void* address, c10::Stream stream) {
  const std::scoped_lock lock(mutex_);
  block_at(address).kept_for.insert(key_of(stream));
}

void Referee::queue(c10::Stream stream, const std::vector<Use>& uses, const std::string& what) {
  const std::scoped_lock lock(mutex_);
  const StreamKey key = key_of(stream);
  Knowledge& known = streams_[key];
  const std::int64_t place = ++known[key];
  for (const auto& [address, writes] : uses) {
    Block& block = block_at(address);
    if (block.home.first != key.first && what != "copy") foul(what + " reaches into another card");
    if (!covers(known, writes ? block.used : block.written)) {
      foul(fmt::format("{} on stream {} races for {} bytes of stream {}", what, key, block.bytes,
                       block.home));
    }
    block.used[key] = place;
    if (writes) block.written = {{key, place}};
  }
}

Knowledge Referee::record(c10::Stream stream) {
  const std::scoped_lock lock(mutex_);
  return streams_[key_of(stream)];
}

void Referee::wait(c10::Stream stream, const Knowledge& event) {
  const std::scoped_lock lock(mutex_);
  Knowledge& known = streams_[key_of(stream)];
  for (const auto& [key, place] : event) known[key] = std::max(known[key], place);
}

void Referee::note_host_wait(c10::Stream stream) {
  const std::scoped_lock lock(mutex_);
  ++host_waits_[key_of(stream)];
}

std::string Referee::report() {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> rows;
  rows.reserve(streams_.size());
  for (auto& [key, known] : streams_) {
    rows.push_back(fmt::format(R"({{"slot": {}, "stream": {}, "work": {}, "waits": {}}})",
                               cards().at(key.first).slot, key.second, known[key],
                               host_waits_[key]));
  }
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

}  // namespace parasol::pretend
