#pragma once

#include <filesystem>
#include <string>

#include "data/readers/read_dataset.hpp"

namespace parasol {

/// Whether the ending is that of a table: as text, also gzipped, or as Parquet or a workbook.
bool is_table_file(const std::filesystem::path& path);

/// Reads one file of the data, and notes in `data` and `choice` what later files are held to. The
/// split is empty if it is a later file without labels. Throws InputError.
Split read_table(const std::filesystem::path& path, const std::string& encoding,
                 const ReadOptions& options, ColumnChoice& choice, Dataset& data);

}  // namespace parasol
