#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace parasol {

/// llm.c and modded-nanogpt put 256 int32s before the tokens: a magic number, a version and the
/// count.
inline constexpr std::size_t shard_header_bytes = 1024;

bool has_shard_header(std::string_view file);

/// The type of the tokens behind that header, such as uint16; empty if there is no header. Throws
/// InputError, which names `source`, if the file is not as its header says.
std::optional<std::string> shard_token_type(std::string_view file, const std::string& source);

}  // namespace parasol
