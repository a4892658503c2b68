#pragma once

#include <filesystem>
#include <string>

#include "data/datasets/dataset.hpp"
#include "data/readers/csv_table.hpp"

namespace parasol {

/// One CSV file. `choice` is left with its columns and form, by which later files are read. Throws
/// InputError.
Split read_table(const std::filesystem::path& path, const std::string& encoding,
                 ColumnChoice& choice);

}  // namespace parasol
