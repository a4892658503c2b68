#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// A whole file as one mapped row of numbers. `type` is such as uint16. Throws InputError.
Array map_tokens(const std::filesystem::path& path, const std::string& type);

/// Cuts measured tokens into sequences that do not overlap, without copying any. The target is each
/// token's successor. Throws InputError if there is not one whole sequence.
Split sequences_of(const Array& tokens, std::int64_t length);

}  // namespace parasol
