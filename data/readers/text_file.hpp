#pragma once

#include <filesystem>
#include <string>

namespace parasol {

/// What a user wrote, as UTF-8 with \n line ends and no byte-order mark. Only data files have an
/// `encoding`; all others are UTF-8. Throws InputError, which names `source` and the line.
std::string decode_text(const std::string& bytes, const std::string& source,
                        const std::string& encoding = "");

/// A file, decoded so. Throws InputError if it cannot be read or has more than `most_bytes`.
std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes,
                           const std::string& encoding = "");

}  // namespace parasol
