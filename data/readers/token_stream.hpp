#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "data/readers/named_arrays.hpp"

namespace parasol {

/// A .bin file as one mapped row of numbers. `type` is such as uint16, and may be empty if a header
/// tells it. `header` says whether there is one, if the user did. Throws InputError.
Array map_tokens(const std::filesystem::path& path, const std::string& type,
                 std::optional<bool> header);

/// The bytes of a text in UTF-8, or under the encoding `bytes` those of any file. They are mapped
/// unless they had to be converted. Throws InputError.
Array read_text(const std::filesystem::path& path, const std::string& encoding,
                Allowance& allowance);

/// Cuts measured tokens into sequences that do not overlap, without copying any. The target is each
/// token's successor. Throws InputError if there is not one whole sequence.
Split sequences_of(const Array& tokens, std::int64_t length);

}  // namespace parasol
