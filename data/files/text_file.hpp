#pragma once

#include <filesystem>
#include <string>

namespace parasol {

/// A file that a user wrote, as UTF-8 with \n line ends and no byte-order mark, however it was
/// saved. Throws InputError if it cannot be read or has more than `most_bytes`.
std::string read_text_file(const std::filesystem::path& path, std::size_t most_bytes);

}  // namespace parasol
