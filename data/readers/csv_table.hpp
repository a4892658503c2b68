#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/datasets/table_form.hpp"

namespace parasol {

/// Which columns to read. Names match in any case.
struct ColumnChoice {
  /// If empty, the one column called label, target, class or y.
  std::vector<std::string> labels{};
  /// If empty, every other column that has a name and is not among `ignored`.
  std::vector<std::string> features{};
  std::vector<std::string> ignored{};
  /// If empty, what the numbers show.
  std::optional<DecimalMark> decimal{};
  /// Labels may mix numbers and words, and all count as words.
  bool mixed_labels = false;
  /// For a prediction: only `features` are looked for.
  bool unlabelled = false;
  /// Whether a row names the columns. If empty, one must, and must not look like data.
  std::optional<bool> header{};
  /// Columns such as id stay among the default features.
  bool keep_ids = false;
  /// Set by reading: the identifiers that were left out.
  std::vector<std::string> identifiers{};
  /// Of the files of the same data that were read before this one.
  std::optional<TableForm> earlier{};
  /// The column that names each row's client, or empty. Only the first file must have it.
  std::string client_id{};
};

struct CsvTable {
  std::int64_t rows = 0;
  std::vector<std::string> feature_names{};
  std::vector<std::string> label_names{};
  /// Row after row.
  std::vector<double> features{};
  std::vector<double> labels{};
  /// If the one label column holds words, each row's, instead of `labels`.
  std::vector<std::string> words{};
  /// Each row's, if the table has the column `client_id`.
  std::vector<std::string> clients{};
  /// With what the earlier files showed.
  TableForm form{};
};

/// Finds the separator, the header and the decimal mark of decoded text. Throws InputError, which
/// names `source` and the line, for what is missing or could be read in two ways.
CsvTable parse_csv_table(std::string_view text, const ColumnChoice& choice,
                         const std::string& source);

}  // namespace parasol
