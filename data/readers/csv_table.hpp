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
  /// If empty, the one column called label, target, class or y; without a header, the last.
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
  /// Whether a row names the columns. If empty, the first row must show it.
  std::optional<bool> header{};
  /// Columns such as id stay among the default features.
  bool keep_ids = false;
  /// Features that are categories, whatever their cells look like.
  std::vector<std::string> categories{};
  /// Of the files of the same data that were read before this one.
  std::optional<TableForm> earlier{};
  /// The column that names each row's client, or empty. Only the first file must have it.
  std::string client_id{};
};

struct CsvTable {
  std::int64_t rows = 0;
  std::vector<std::string> feature_names{};
  std::vector<std::string> label_names{};
  /// Row after row. See missing_value.
  std::vector<double> features{};
  std::vector<double> labels{};
  /// If the one label column holds words, each row's, instead of `labels`.
  std::vector<std::string> words{};
  /// Each row's, if the table has the column `client_id`.
  std::vector<std::string> clients{};
  /// With what the earlier files showed.
  TableForm form{};
  /// As in Dataset.
  std::map<std::string, std::string> left_out{};
  /// A later file has none of the label columns, and so was not read.
  bool lacks_labels = false;
};

/// Finds the separator, the header and the decimal mark of decoded text. Throws InputError, which
/// names `source` and the line of each fault, and of what could be read in two ways.
CsvTable parse_csv_table(std::string_view text, const ColumnChoice& choice,
                         const std::string& source);

}  // namespace parasol
