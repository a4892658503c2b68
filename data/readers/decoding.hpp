#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace parasol {

/// Empty unless the bytes are valid in that encoding, as iconv names it.
std::optional<std::string> to_utf8(std::string_view bytes, const std::string& encoding);

/// iconv's name, in lower case, for an encoding as it or Python spells it. Empty if there is none.
std::optional<std::string> encoding_called(std::string_view name);

inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Hands over the text as UTF-8, a piece at a time, without a byte-order mark at its start.
/// `encoding` is that of data.encoding, or empty for a file that can only be UTF-8. Throws
/// InputError, which names `source` and the line.
void decode(std::string_view bytes, const std::string& encoding, const std::string& source,
            const std::function<void(std::string_view)>& take);

}  // namespace parasol
