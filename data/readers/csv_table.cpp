#include "data/readers/csv_table.hpp"

#include <algorithm>
#include <functional>
#include <map>

#include <fmt/ranges.h>

#include "data/readers/column_survey.hpp"
#include "data/readers/csv_columns.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t most_faults_shown = 20;

using Names = std::vector<std::string>;

const char* name_of(DecimalMark mark) { return mark == DecimalMark::point ? "point" : "comma"; }

class TableReader {
 public:
  TableReader(std::string_view text, const ColumnChoice& choice, const std::string& source)
      : text_(text), choice_(choice), source_(source), columns_(text, choice, source) {}

  CsvTable read() {
    if (columns_.lacks_labels()) return {.lacks_labels = true};
    columns_.choose();
    survey();
    CsvTable table{.form = choice_.earlier.value_or(
                       TableForm{.columns = names().size(), .has_header = columns_.has_header})};
    classify_features(table);
    const bool worded = labels_are_words();
    throw_faults();
    if (columns_.features.empty() && !table.left_out.empty()) {
      const auto& [name, reason] = *table.left_out.begin();
      throw InputError("{} has no feature, as column '{}' {}: add one", source_, shortened(name),
                       reason);
    }
    table.form.decimal = choice_.decimal ? choice_.decimal : find_mark(worded);
    const DecimalMark mark = table.form.decimal.value_or(DecimalMark::point);
    for (const std::size_t column : columns_.features)
      table.feature_names.push_back(names()[column]);
    if (choice_.earlier) table.feature_names = choice_.features;
    for (const std::size_t column : columns_.labels) table.label_names.push_back(names()[column]);
    for_each_row([&](const CsvRow& row) {
      ++table.rows;
      if (columns_.client) table.clients.push_back(client_of(row));
      for (const std::size_t column : columns_.features)
        table.features.push_back(feature(row, column, mark));
      for (const std::size_t column : columns_.labels) {
        if (worded) {
          table.words.push_back(row.cells[column]);
        } else {
          table.labels.push_back(value(row, column, mark));
        }
      }
    });
    return table;
  }

 private:
  const Names& names() const { return columns_.names(); }

  std::string place(std::size_t line, std::size_t column) const {
    return fmt::format("{} line {}, column '{}'", source_, line, shortened(names()[column]));
  }

  void add_fault(const FoundCells& cells, std::size_t column, const std::string& what,
                 std::string_view fix) {
    if (!cells) return;
    faults_.push_back(
        fmt::format("line {}, column '{}' {}{}: {}", cells.line, shortened(names()[column]), what,
                    cells.count > 1 ? fmt::format(" (and {} more)", cells.count - 1) : "", fix));
  }

  void throw_faults() {
    if (faults_.empty()) return;
    const std::size_t count = faults_.size();
    faults_.resize(std::min(count, most_faults_shown));
    throw InputError(
        "{} {}{}", source_, fmt::join(faults_, "; also "),
        count > faults_.size() ? fmt::format("; and {} more faults", count - faults_.size()) : "");
  }

  /// Returns the faults of the rows that it could not visit.
  template <class Visit>
  Names for_each_row(Visit visit) const {
    Names faults;
    CsvScanner scanner(text_, columns_.header.separator);
    const auto& header = names();
    const auto named =
        std::find_if_not(header.rbegin(), header.rend(), std::mem_fn(&std::string::empty));
    const auto width = static_cast<std::size_t>(header.rend() - named);
    for (CsvRow row; scanner.next(row);) {
      if (row.unclosed) {
        throw InputError("{} line {} opens a quote that never closes: close or remove it", source_,
                         row.line);
      }
      if (row.line < columns_.header.row.line) check_is_title(row);
      if (row.line <= columns_.header.row.line) continue;
      while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
      if (row.cells.size() != width) {
        faults.push_back(
            fmt::format("line {} has {} cells and the {} {}: {}", row.line, row.cells.size(),
                        columns_.has_header ? "header" : "first row", width,
                        row.cells.size() < width ? "complete or remove the row"
                                                 : "quote cells that hold the separator"));
      } else if (columns_.has_header && row.cells == header && columns_.features_have_names()) {
        faults.push_back(fmt::format("line {} repeats the header: remove it", row.line));
      } else {
        visit(row);
      }
    }
    return faults;
  }

  void check_is_title(const CsvRow& row) const {
    const auto holds_number = [&](std::size_t column) {
      return column < row.cells.size() && is_numeral(row.cells[column]);
    };
    if (filled(row) >= filled(columns_.header.row) &&
        std::ranges::all_of(columns_.features, holds_number)) {
      if (!columns_.features_have_names()) throw columns_.no_header();
      throw InputError("{} line {} holds data above the header in line {}: put the header first",
                       source_, row.line, columns_.header.row.line);
    }
  }

  void survey() {
    surveys_.resize(names().size());
    CsvRow last;
    faults_ = for_each_row([&](const CsvRow& row) {
      last = row;
      for (const std::size_t column : columns_.nameless) {
        if (column >= row.cells.size() || row.cells[column].empty()) continue;
        throw InputError("{} line {} has a value in column {}, which has no name: give it one",
                         source_, row.line, column + 1);
      }
      for (const std::size_t column : columns_.features) {
        ColumnSurvey& survey = surveys_[column];
        is_empty_feature(row.cells[column]) ? survey.missing.add(row, column)
                                            : survey.add(row, column);
      }
      for (const std::size_t column : columns_.labels) survey_label(row, column);
    });
    if (last.line == 0 && faults_.empty())
      throw InputError("{} has no rows below its header: add some", source_);
    check_is_no_total(last);
  }

  void survey_label(const CsvRow& row, std::size_t column) {
    const std::string& cell = row.cells[column];
    const bool may_be_word = columns_.labels.size() == 1;
    if (cell.empty() || (!(may_be_word && choice_.mixed_labels) && is_missing(cell)))
      return surveys_[column].missing.add(row, column);
    if (cell == names()[column] && may_be_word && !is_numeral(cell) &&
        !columns_.features_have_names() && !choice_.header && !choice_.earlier)
      throw columns_.no_header();
    surveys_[column].add(row, column);
  }

  /// Among categories, a spreadsheet's last row would pass for one more.
  void check_is_no_total(const CsvRow& last) {
    static const Names totals{"total", "totals", "grand total", "sum", "mean", "average"};
    const auto first = std::ranges::find_if_not(last.cells, &std::string::empty);
    if (first == last.cells.end() || std::ranges::count(totals, lowercase(*first)) == 0) return;
    const auto column = static_cast<std::size_t>(first - last.cells.begin());
    int rows = 0;
    for_each_row([&](const CsvRow& row) { rows += row.cells[column] == *first ? 1 : 0; });
    if (rows == 1)
      faults_.push_back(
          fmt::format("line {} sums the table up ('{}'): remove it", last.line, *first));
  }

  /// Decides what each feature is, and drops the default ones that are of no use.
  void classify_features(CsvTable& table) {
    using Kind = ColumnSurvey::Kind;
    std::vector<std::size_t> kept;
    for (std::size_t i = 0; i < columns_.features.size(); ++i) {
      const std::size_t column = columns_.features[i];
      const ColumnSurvey& survey = surveys_[column];
      Kind kind = columns_.is_category[column] ? Kind::categories : survey.kind();
      // A later file may write a name in another case.
      const std::string& name = choice_.earlier ? choice_.features[i] : names()[column];
      if (choice_.earlier)
        kind = table.form.categories.contains(name) ? Kind::categories : Kind::numbers;
      if (choice_.features.empty() && (kind == Kind::text || kind == Kind::empty)) {
        table.left_out[name] =
            kind == Kind::empty ? "is empty" : "has too many different words for categories";
        if (kind == Kind::text)
          add_fault(survey.several_lines, column, "spans several lines",
                    "check its quotes, or add the column to --data.ignore");
        continue;
      }
      kept.push_back(column);
      add_fault(survey.several_lines, column, "spans several lines", "check its quotes");
      if (kind == Kind::categories) {
        words_of_[column] = &table.form.categories[name];
      } else if (survey.infinite) {
        add_fault(survey.infinite, column,
                  fmt::format("has no finite value ('{}')", survey.infinite.text),
                  "correct or empty the cell");
      } else {
        add_fault(survey.word, column,
                  fmt::format("holds '{}', which is no number", survey.word.text),
                  choice_.earlier
                      ? "correct it, as the training data have numbers there"
                      : "correct it, or add the column to --data.categories or --data.ignore");
      }
    }
    columns_.features = std::move(kept);
  }

  bool labels_are_words() {
    for (const std::size_t column : columns_.labels) {
      const ColumnSurvey& survey = surveys_[column];
      add_fault(survey.missing, column,
                fmt::format("has no finite value ('{}')", survey.missing.text),
                "fill it in, or remove the row");
      add_fault(survey.several_lines, column, "spans several lines", "check its quotes");
      if (columns_.labels.size() > 1) {
        add_fault(survey.word, column,
                  fmt::format("holds '{}', which is no number", survey.word.text),
                  "correct it, or give one label column");
      } else if (survey.number && !choice_.mixed_labels) {
        add_fault(survey.word, column,
                  fmt::format("holds the word '{}', and line {} the number {}", survey.word.text,
                              survey.number.line, survey.number.text),
                  "correct one, or make all of them class names with --data.encode-labels");
      }
    }
    return columns_.labels.size() == 1 && surveys_[columns_.labels.front()].word;
  }

  /// Empty if no number has a mark, here or in an earlier file.
  std::optional<DecimalMark> find_mark(bool worded) const {
    std::vector<std::size_t> numeric = columns_.features;
    std::erase_if(numeric, [&](std::size_t column) { return words_of_.contains(column); });
    if (!worded) numeric.insert(numeric.end(), columns_.labels.begin(), columns_.labels.end());
    FoundCells point;
    FoundCells comma;
    for (const std::size_t column : numeric) {
      if (!point) point = surveys_[column].only_point;
      if (!comma) comma = surveys_[column].only_comma;
    }
    if (point && comma) {
      throw InputError(
          "{} has a decimal point in line {} ('{}') and a decimal comma in line {} ('{}'): use one",
          source_, point.line, point.text, comma.line, comma.text);
    }
    auto mark = choice_.earlier ? choice_.earlier->decimal : std::nullopt;
    if (point || comma) {
      const DecimalMark own = point ? DecimalMark::point : DecimalMark::comma;
      if (const FoundCells& cell = point ? point : comma; mark && *mark != own) {
        throw InputError(
            "{} has a decimal {} in line {} ('{}'), and the training data a decimal {}: use one",
            source_, name_of(own), cell.line, cell.text, name_of(*mark));
      }
      mark = own;
    }
    // A mark counts as grouping thousands only where its own column shows the other to be decimal.
    const bool comma_is_plain = mark == DecimalMark::comma;
    const bool point_is_plain = mark ? !comma_is_plain : columns_.header.separator != ';';
    for (const std::size_t column : numeric) {
      const ColumnSurvey& survey = surveys_[column];
      if (!mark && survey.either_point) mark = DecimalMark::point;
      const bool settled = survey.only_point || survey.only_comma;
      const FoundCells& doubt = survey.either_comma && !comma_is_plain ? survey.either_comma
                                : point_is_plain                       ? FoundCells{}
                                                                       : survey.either_point;
      if (settled || !doubt) continue;
      throw InputError(
          "{}: '{}' is ambiguous, with decimals or with thousands: add --data.decimal point, or "
          "--data.decimal comma",
          place(doubt.line, column), doubt.text);
    }
    return mark;
  }

  const std::string& client_of(const CsvRow& row) const {
    const std::string& cell = row.cells[*columns_.client];
    if (cell.empty() || is_missing(cell)) {
      throw InputError("{} names no client ('{}'): fill it in, or remove the row",
                       place(row.line, *columns_.client), cell);
    }
    return cell;
  }

  double feature(const CsvRow& row, std::size_t column, DecimalMark mark) const {
    const std::string& cell = row.cells[column];
    if (surveys_[column].missing && is_empty_feature(cell)) return missing_value;
    const auto words = words_of_.find(column);
    if (words == words_of_.end()) return value(row, column, mark);
    // pandas writes whole numbers so in a column that has an empty cell.
    const std::string word =
        cell.ends_with(".0") && is_numeral(cell) ? cell.substr(0, cell.size() - 2) : cell;
    return words->second->try_emplace(category_code(word), word).first->first;
  }

  double value(const CsvRow& row, std::size_t column, DecimalMark mark) const {
    const auto number = parse_numeral(row.cells[column], mark);
    if (!number) {
      throw InputError("{} holds '{}', which is no number with a decimal {}: check data.decimal",
                       place(row.line, column), shortened(row.cells[column]), name_of(mark));
    }
    return *number;
  }

  std::string_view text_;
  const ColumnChoice& choice_;
  const std::string& source_;
  CsvColumns columns_;
  /// By the columns of categories, into the table's form.
  std::map<std::size_t, std::map<double, std::string>*> words_of_;
  std::vector<ColumnSurvey> surveys_;
  /// Each without the file's name.
  Names faults_;
};

}  // namespace

CsvTable parse_csv_table(std::string_view text, const ColumnChoice& choice,
                         const std::string& source) {
  return TableReader(text, choice, source).read();
}

}  // namespace parasol
