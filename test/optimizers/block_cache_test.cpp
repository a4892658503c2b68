#include "optimizers/runtime/block_cache.hpp"

#include <ATen/ops/empty.h>

#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("The block cache stays bounded while shapes vary, and then serves fixed ones") {
  constexpr std::int64_t megabyte = 1 << 20;
  install_block_cache();
  release_cached_blocks();
  // Kept, these would come to 2.5 GB.
  for (std::int64_t bytes = megabyte / 10; bytes <= 50 * megabyte; bytes += megabyte / 2) {
    at::empty({bytes}, at::kByte);
  }
  CHECK(cached_block_bytes() <= (2 * 50 + 16 + 10) * megabyte);

  const auto step = [] {
    const at::Tensor kept = at::empty({3 * megabyte}, at::kByte);
    for (const std::int64_t size : {1, 7, 20}) at::empty({size * megabyte}, at::kByte);
  };
  step();
  const std::int64_t before = fresh_block_count();
  for (int i = 0; i < 10; ++i) step();
  CHECK(fresh_block_count() == before);
  release_cached_blocks();
  CHECK(cached_block_bytes() == 0);
}

}  // namespace parasol::testing
