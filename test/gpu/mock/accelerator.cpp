// Takes the place of libparasol_cuda.so. It runs each pass thread by thread, as the kernel does.

#include <algorithm>
#include <cstring>
#include <fstream>

#include <ATen/ops/empty.h>

#include "test/gpu/mock/race_checker.hpp"
#include "test/gpu/mock/streams.hpp"

namespace parasol::mock {
namespace {

using namespace kernels;

/// How many of a pass's pointers, from the first, it writes through. An optimizer's are its weights
/// and moments, and its last is the gradient.
template <class Pass>
std::size_t outputs_of(const Pass& pass, std::size_t pointers) {
  if constexpr (requires { pass.gradient; }) return pointers - 1;
  if constexpr (requires { pass.replica; }) return 2;
  if constexpr (requires { pass.out; } || requires { pass.next; }) return 1;
  return 0;
}

template <class Pass>
void run_here(Pass pass, std::int64_t count, c10::Stream stream, Terms* block_sums) {
#if __has_builtin(__builtin_clear_padding)
  // A float, with half of an old address in its padding, would pass for an address.
  __builtin_clear_padding(&pass);
#endif
  std::array<std::uintptr_t, sizeof(Pass) / sizeof(void*)> words{};
  std::memcpy(words.data(), &pass, sizeof words);
  std::vector<RaceChecker::Use> uses;
  for (std::uintptr_t& word : words) {
    if (!is_gpu_address(word)) continue;
    uses.push_back({.address = std::bit_cast<void*>(word)});
    word = std::bit_cast<std::uintptr_t>(host_address(uses.back().address));
  }
  for (std::size_t i = 0; i < outputs_of(pass, uses.size()); ++i) uses.at(i).writes = true;
  if (block_sums != nullptr) uses.push_back({.address = block_sums, .writes = true});
  RaceChecker::instance().queue(stream, uses, "a kernel");
  std::memcpy(static_cast<void*>(&pass), words.data(), sizeof words);

  const int blocks = blocks_for(count);
  for (int block = 0; block < blocks; ++block) {
    Terms total;
    for (int thread = 0; thread < threads_per_block; ++thread) {
      total.add(run_thread(pass, count, blocks, block, thread));
    }
    if (block_sums != nullptr) static_cast<Terms*>(host_address(block_sums))[block] = total;
  }
}

class MockAccelerator final : public Accelerator {
 public:
  c10::DeviceType type() const override { return gpu_type; }
  int cuda_version() const override { return 13; }

  void launch(const GpuPass& pass, std::int64_t count, c10::Device gpu,
              Terms* block_sums) const override {
    std::visit(
        [&](const auto& chosen) { run_here(chosen, count, current_stream(gpu), block_sums); },
        pass);
  }

  Tensor pinned_like(const Tensor& like, c10::Device /*gpu*/) const override {
    return at::empty(like.sizes(), like.scalar_type());
  }

  /// A run asks at its end, which is when the report is wanted.
  GpuMemory memory(c10::Device gpu) const override {
    if (const char* path = std::getenv("MOCK_REPORT")) {
      std::ofstream(path) << RaceChecker::instance().report();
    }
    return RaceChecker::instance().memory(gpu.index());
  }

  void reset_peak(c10::Device /*gpu*/) const override {}
};

}  // namespace
}  // namespace parasol::mock

extern "C" const parasol::Accelerator* parasol_accelerator() {
  static const parasol::mock::MockAccelerator accelerator;
  return &accelerator;
}
