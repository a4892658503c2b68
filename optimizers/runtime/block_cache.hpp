#pragma once

#include <cstddef>
#include <cstdint>

namespace parasol {

/// Makes libtorch reuse large freed blocks. Gradients, centre versions, commits and the
/// temporaries of a rule's plain tensor maths then cost no page faults in the steady state. However
/// shapes vary, it holds at most about twice the most memory that tensors used at once.
/// It replaces the allocator of the whole process for good, so only a program calls it, at its
/// start.
void install_block_cache();

/// Returns the cached blocks to the system.
void release_cached_blocks();

/// Of the blocks that wait to be used again.
std::size_t cached_block_bytes();

/// How many large blocks have been taken from the system so far.
std::int64_t fresh_block_count();

}  // namespace parasol
