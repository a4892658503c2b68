#include "data/datasets/shared_rows.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include <ATen/ops/cat.h>

namespace parasol {
namespace {

/// Shorter passages recur in unrelated texts.
constexpr std::int64_t passage_tokens = 256;

using Visit = std::function<void(std::uint64_t fingerprint)>;
/// By fingerprint, how many of the held-out examples have it.
using Counts = std::unordered_map<std::uint64_t, std::int64_t>;

/// In float32, so that the stored type does not matter.
void fingerprint_rows(Split split, const Visit& visit) {
  split.targets.clear();
  std::int64_t width = 0;
  for (const Array& input : split.inputs) width += input.width();
  const std::int64_t step = std::max<std::int64_t>(1, block_values / width);
  for (std::int64_t first = 0; first < split.size(); first += step) {
    auto parts = split.gather(consecutive(first, std::min(first + step, split.size()))).inputs;
    for (Tensor& part : parts) part = part.reshape({part.size(0), -1});
    // Adding 0 makes -0 and 0 the same.
    const Tensor rows = at::cat(parts, 1).add(0.0).contiguous();
    const std::string_view bytes(static_cast<const char*>(rows.const_data_ptr()), rows.nbytes());
    const std::size_t size = static_cast<std::size_t>(width) * sizeof(float);
    for (std::size_t at = 0; at < bytes.size(); at += size) {
      visit(std::hash<std::string_view>{}(bytes.substr(at, size)));
    }
  }
}

/// A rolling hash of the passages of `length` tokens that begin every `stride` tokens.
void fingerprint_passages(const Split& split, std::int64_t length, std::int64_t stride,
                          const Visit& visit) {
  constexpr std::uint64_t base = 0x9E3779B97F4A7C15;
  std::uint64_t leaving = 1;
  for (std::int64_t i = 0; i < length; ++i) leaving *= base;
  std::vector<std::uint64_t> window(static_cast<std::size_t>(length));
  std::uint64_t hash = 0;
  std::int64_t seen = 0;
  split.inputs.front().for_each_block([&](std::int64_t, const Tensor& block) {
    const Tensor tokens = block.to(at::kLong).contiguous();
    for (const std::int64_t token : std::span(tokens.const_data_ptr<std::int64_t>(),
                                              static_cast<std::size_t>(tokens.numel()))) {
      std::uint64_t& oldest = window[static_cast<std::size_t>(seen++ % length)];
      hash = hash * base + static_cast<std::uint64_t>(token) - oldest * leaving;
      oldest = static_cast<std::uint64_t>(token);
      if (seen >= length && (seen - length) % stride == 0) visit(hash);
    }
  });
}

std::int64_t total_of(const Counts& counts) {
  std::int64_t total = 0;
  for (const auto& [fingerprint, count] : counts) total += count;
  return total;
}

}  // namespace

SharedRows shared_rows(const Split& held_out, const Dataset& earlier) {
  const Array& input = held_out.inputs.front();
  const std::int64_t passage = std::min(passage_tokens, input.values.numel());
  const auto walk = [&](const Split& split, std::int64_t stride, const Visit& visit) {
    if (split.empty()) return;
    if (earlier.is_text()) {
      fingerprint_passages(split, passage, stride, visit);
    } else {
      fingerprint_rows(split, visit);
    }
  };
  Counts left;
  walk(held_out, passage, [&](std::uint64_t fingerprint) { ++left[fingerprint]; });
  const std::int64_t all = total_of(left);
  for (const Split* split : {&earlier.test, &earlier.validation}) {
    walk(*split, 1, [&](std::uint64_t fingerprint) {
      const auto found = left.find(fingerprint);
      if (found != left.end() && --found->second == 0) left.erase(found);
    });
  }
  const std::int64_t not_held_out = total_of(left);
  if (not_held_out == 0) return {};
  walk(earlier.train, 1, [&](std::uint64_t fingerprint) { left.erase(fingerprint); });
  const std::int64_t unknown = total_of(left);
  const auto as_examples = [&](std::int64_t count) {
    return (count * held_out.size() + all - 1) / all;
  };
  return {.trained = as_examples(not_held_out - unknown), .unknown = as_examples(unknown)};
}

SharedRows shared_sequences(const Split& held_out, const Dataset& earlier) {
  const Array& held = held_out.inputs.front();
  const Array& trained = earlier.train.inputs.front();
  if (std::error_code ignored; !std::filesystem::equivalent(held.origin, trained.origin, ignored)) {
    return {};
  }
  const std::int64_t tokens =
      trained.values.storage_offset() + trained.values.numel() - held.values.storage_offset();
  return {.trained =
              std::clamp<std::int64_t>((tokens + held.width() - 1) / held.width(), 0, held.rows())};
}

}  // namespace parasol
