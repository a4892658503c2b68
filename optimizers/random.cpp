#include "optimizers/random.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace parasol {
namespace {

/// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
std::uint64_t scramble(std::uint64_t word) {
  word += 0x9e3779b97f4a7c15U;
  word = (word ^ (word >> 30U)) * 0xbf58476d1ce4e5b9U;
  word = (word ^ (word >> 27U)) * 0x94d049bb133111ebU;
  return word ^ (word >> 31U);
}

}  // namespace

// The seed is scrambled twice. Once, like a counter, and swapping seed and node would change
// nothing.
RandomStream::RandomStream(std::int64_t seed, std::int64_t node, Purpose purpose)
    : key_(RandomStream(scramble(scramble(static_cast<std::uint64_t>(seed))))
               .branch(node)
               .bits(static_cast<std::int64_t>(purpose))) {}

std::uint64_t RandomStream::bits(std::int64_t counter) const {
  return scramble(key_ + scramble(static_cast<std::uint64_t>(counter)));
}

double RandomStream::uniform(std::int64_t counter) const {
  return (static_cast<double>(bits(counter) >> 12U) + 0.5) * 0x1p-52;
}

double RandomStream::normal(std::int64_t counter) const {
  const RandomStream pair = branch(counter);
  return std::sqrt(-2 * std::log(pair.uniform(0))) *
         std::cos(2 * std::numbers::pi * pair.uniform(1));
}

std::int64_t RandomStream::permuted(std::int64_t index, std::int64_t size) const {
  // A Feistel network permutes the next power of four; walking its cycle returns into range.
  // Halves under three bits mix badly.
  constexpr int rounds = 6;
  const auto limit = static_cast<std::uint64_t>(size);
  const unsigned half = std::max(3U, (static_cast<unsigned>(std::bit_width(limit - 1)) + 1) / 2);
  const std::uint64_t mask = (std::uint64_t{1} << half) - 1;
  auto word = static_cast<std::uint64_t>(index);
  do {
    for (std::uint64_t round = 0; round < rounds; ++round) {
      const std::uint64_t right = word & mask;
      const std::uint64_t noise = scramble(key_ + (right << 8U) + round) & mask;
      word = (right << half) | ((word >> half) ^ noise);
    }
  } while (word >= limit);
  return static_cast<std::int64_t>(word);
}

}  // namespace parasol
