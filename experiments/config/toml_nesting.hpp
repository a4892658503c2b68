#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace parasol {

/// Of brackets within brackets, and of the parts of one dotted key.
inline constexpr int deepest_nesting = 16;

/// The first line, from 1, that nests deeper. toml++ bounds brackets only, and overflows the stack
/// on a long dotted key, so this looks at the text before it does.
std::optional<std::size_t> line_nested_too_deeply(std::string_view text);

}  // namespace parasol
