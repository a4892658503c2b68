#pragma once

#include <filesystem>

#include "data/readers/named_arrays.hpp"

namespace parasol {

/// The arrays at the file's root. Throws InputError.
Dataset read_hdf5_arrays(const std::filesystem::path& path, const std::string& client_id,
                         Allowance& allowance);

}  // namespace parasol
