#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"
#include "data/readers/csv_table.hpp"

namespace parasol {

struct ReadOptions {
  /// Its `header` also says whether a .bin file has one, and its `client_id` also names arrays.
  ColumnChoice columns{};
  /// Of tables and texts: one for all files, or one for each.
  std::vector<std::string> encodings{"utf-8"};
  std::int64_t sequence_length = 64;
  /// Of .bin files, such as uint16.
  std::string token_type{};
  /// A lone .npy file is a model's input, and not a stream of tokens.
  bool lone_array_is_input = false;
  /// Of a workbook; empty for its only one.
  std::string sheet{};
  /// The side of the squares that a folder's images are cut to; 0 to keep them, if they are alike.
  std::int64_t image_size = 0;
  /// For a prediction on images or sparse rows, which have no shape of their own.
  Shape trained_shape{};
  /// See ConvertedFile.
  std::vector<std::string> converter{};
  /// How much may be unpacked into memory.
  double most_bytes = std::numeric_limits<double>::infinity();
};

/// A file or folder in any of the formats, checked, measured and hashed. Throws InputError.
Dataset read_dataset(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace parasol
