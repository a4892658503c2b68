#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/readers/csv_header.hpp"
#include "data/readers/csv_table.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

class ColumnNames;

/// A table's header, and what each of its columns is for. Its arguments must outlive it.
class CsvColumns {
 public:
  CsvColumns(std::string_view text, const ColumnChoice& choice, const std::string& source);

  /// As a competition's test file does.
  bool lacks_labels() const;
  /// Fills in the columns below. Throws InputError.
  void choose();

  const std::vector<std::string>& names() const { return header.row.cells; }
  bool features_have_names() const;
  InputError no_header() const;

  bool has_header;
  CsvHeader header;
  std::vector<std::size_t> features;
  std::vector<std::size_t> labels;
  std::optional<std::size_t> client;
  std::vector<std::size_t> nameless;
  /// By column: whether the user has said so.
  std::vector<bool> is_category;

 private:
  void check_is_header(const std::vector<std::size_t>& columns) const;
  /// Without names, a column that is left out would shift the others.
  void check_same_columns() const;
  /// Among categories alone, a later file's header would pass for a row of unknown ones.
  void check_is_data() const;
  void choose_other_columns(const ColumnNames& columns);

  std::string_view text_;
  const ColumnChoice& choice_;
  const std::string& source_;
};

}  // namespace parasol
