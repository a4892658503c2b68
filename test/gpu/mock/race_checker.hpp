#pragma once

// The memory and the streams of mock GPUs. Work is done at once, but judged as if it were only
// queued: two streams are in order only where an event made them so.

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <c10/core/Stream.h>

#include "optimizers/devices/accelerator.hpp"

namespace parasol::mock {

/// For each stream, how much of its work is known to be over.
using Knowledge = std::map<std::pair<int, c10::StreamId>, std::int64_t>;

/// Addresses on a GPU have a bit set that makes the host crash on them.
void* host_address(const void* on_gpu);
bool is_gpu_address(std::uintptr_t bits);

/// A fault is reported on standard error, and aborts.
class RaceChecker {
 public:
  static RaceChecker& instance();

  void* allocate(std::size_t bytes, c10::Stream stream);
  void release(void* address);
  void keep_for(void* address, c10::Stream stream);

  struct Use {
    const void* address = nullptr;
    bool writes = false;
  };
  /// One piece of work. Only a copy may reach into another GPU.
  void queue(c10::Stream stream, const std::vector<Use>& uses, const std::string& what);

  Knowledge record(c10::Stream stream);
  void wait(c10::Stream stream, const Knowledge& event);
  void note_host_wait(c10::Stream stream);

  GpuMemory memory(int gpu);
  /// A line of JSON: for each GPU, by its slot, the work on each stream and the host's waits.
  std::string report();

 private:
  using StreamKey = Knowledge::key_type;

  struct Block {
    std::size_t bytes = 0;
    StreamKey home;
    std::set<StreamKey> kept_for{};
    Knowledge written{};
    Knowledge used{};
  };

  static StreamKey key_of(c10::Stream stream) { return {stream.device_index(), stream.id()}; }
  Block& block_at(const void* address);

  std::mutex mutex_;
  std::map<const void*, Block> blocks_;
  std::map<StreamKey, Knowledge> streams_;
  std::map<StreamKey, std::int64_t> host_waits_;
  std::map<int, GpuMemory> memory_;
};

[[noreturn]] void foul(const std::string& what);

}  // namespace parasol::mock
