#pragma once

// NumPy's files. The readers throw InputError.

#include <filesystem>

#include "data/readers/named_arrays.hpp"

namespace parasol {

/// Mapped, unless it is big-endian or holds words.
Array read_npy(const std::filesystem::path& path, Allowance& allowance);

Dataset read_npz(const std::filesystem::path& path, const std::string& client_id,
                 Allowance& allowance);

}  // namespace parasol
