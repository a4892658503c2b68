#include <cmath>

#include "data/readers/csv_table.hpp"
#include "data/readers/text_file.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  ColumnChoice choice{.mixed_labels = bytes.size() % 2 == 0};
  if (bytes.size() % 3 == 0) choice.labels = {"y", "b"};
  if (bytes.size() % 5 == 0) choice.decimal = DecimalMark::comma;
  if (bytes.size() % 7 == 0) choice = {.features = {"a"}, .unlabelled = true};
  if (bytes.size() % 11 == 0) choice = {.labels = {"1"}, .header = false};
  const CsvTable table = parse_csv_table(decode_text(std::string(bytes), "input"), choice, "input");
  const auto rows = static_cast<std::size_t>(table.rows);
  require(rows > 0 && table.features.size() == rows * table.feature_names.size());
  require(table.labels.size() + table.words.size() == rows * table.label_names.size());
  for (const double value : table.features) require(std::isfinite(value));
}
