#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>

namespace parasol {

/// On NFS, reading an open file gives ESTALE once another machine has replaced it. A reader then
/// starts again, up to this many times.
inline constexpr int most_reopenings = 10;

/// The bytes of a file that other machines may replace or remove meanwhile, all from one version of
/// it. Empty, with errno set, if it cannot be read.
std::optional<std::string> read_shared_file(
    const std::filesystem::path& path,
    std::size_t most_bytes = std::numeric_limits<std::size_t>::max());

}  // namespace parasol
