#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace parasol {

/// Empty unless the bytes are valid in that encoding, as iconv names it.
std::optional<std::string> to_utf8(std::string bytes, const char* encoding);

/// What a user wrote, as UTF-8 with \n line ends and no byte-order mark, however it was saved.
/// Throws InputError, which names `source`, if it is not text.
std::string decode_text(const std::string& bytes, const std::string& source);

/// A file, decoded so. Throws InputError if it cannot be read or has more than `most_bytes`.
std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes);

}  // namespace parasol
