#include "data/readers/token_shard.hpp"

#include <array>
#include <cstdint>
#include <cstring>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::uint32_t gpt2_magic = 20240520;
constexpr std::uint32_t llama3_magic = 20240801;
/// Of the multiple-choice examples that llm.c writes into the same folders.
constexpr std::uint32_t evaluation_magic = 20240522;

std::array<std::uint32_t, 3> first_numbers(std::string_view file) {
  std::array<std::uint32_t, 3> numbers{};
  if (file.size() >= sizeof(numbers)) std::memcpy(numbers.data(), file.data(), sizeof(numbers));
  return numbers;
}

}  // namespace

bool has_shard_header(std::string_view file) {
  const std::uint32_t magic = first_numbers(file).front();
  return magic == gpt2_magic || magic == llama3_magic || magic == evaluation_magic;
}

std::optional<std::string> shard_token_type(std::string_view file, const std::string& source) {
  if (!has_shard_header(file)) return std::nullopt;
  const auto [magic, version, count] = first_numbers(file);
  const bool narrow = magic == gpt2_magic && version == 1;
  if (!narrow && (magic != llama3_magic || version != 7)) {
    throw InputError(
        "{} has llm.c's header {}, version {}, which is of no known token shard: give a training "
        "shard, or the bare tokens",
        source, magic, version);
  }
  const std::size_t promised = shard_header_bytes + std::size_t{count} * (narrow ? 2 : 4);
  if (file.size() != promised) {
    throw InputError("{} has {} bytes, and its header promises {} tokens in {}: copy it again",
                     source, file.size(), count, promised);
  }
  return narrow ? "uint16" : "uint32";
}

}  // namespace parasol
