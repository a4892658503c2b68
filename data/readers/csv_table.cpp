#include "data/readers/csv_table.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include <fmt/ranges.h>

#include "data/readers/csv_header.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t most_names_shown = 12;
constexpr std::size_t longest_cell_shown = 40;

using Names = std::vector<std::string>;

const Names usual_labels{"label", "target", "class", "y"};

std::string_view shown(std::string_view cell) { return cell.substr(0, longest_cell_shown); }

std::string listing(const Names& names) {
  Names some;
  for (const std::string& name : names) {
    if (!name.empty() && some.size() < most_names_shown) some.emplace_back(shown(name));
  }
  const auto named = std::ssize(names) - std::ranges::count(names, std::string());
  return fmt::format("{}{}", fmt::join(some, ", "), named > std::ssize(some) ? ", ..." : "");
}

const char* name_of(DecimalMark mark) { return mark == DecimalMark::point ? "point" : "comma"; }

const Names& wanted_by(const ColumnChoice& choice) {
  if (choice.unlabelled) return choice.features;
  return choice.labels.empty() ? usual_labels : choice.labels;
}

/// Names the columns, and finds them by name.
class Columns {
 public:
  Columns(const Names& names, const std::string& source) : names_(names), source_(source) {
    for (std::size_t i = 0; i < names.size(); ++i) places_[lowercase(names[i])].push_back(i);
  }

  bool has(const std::string& name) const { return places_.contains(lowercase(name)); }

  std::size_t find(const std::string& name, std::string_view setting) const {
    if (name.empty() || !has(name)) {
      throw InputError("{} has no column '{}' of {}: choose from {}", source_, shown(name), setting,
                       listing(names_));
    }
    auto places = places_.at(lowercase(name));
    if (places.size() > 1) std::erase_if(places, [&](auto i) { return names_[i] != name; });
    if (places.size() != 1) {
      throw InputError("{} has several columns called '{}': rename one", source_, shown(name));
    }
    return places.front();
  }

 private:
  const Names& names_;
  const std::string& source_;
  std::map<std::string, std::vector<std::size_t>> places_;
};

struct Cell {
  std::size_t line = 0;
  std::string text{};

  void keep_first(const CsvRow& row, std::size_t column) {
    if (line == 0) *this = {.line = row.line, .text = std::string(shown(row.cells[column]))};
  }
  explicit operator bool() const { return line != 0; }
};

/// The first cell of each kind in a column.
struct Survey {
  Cell only_point{};
  Cell only_comma{};
  /// Such as 1.234 and 1,234.
  Cell either_point{};
  Cell either_comma{};
  Cell number{};
  Cell word{};

  void add(const CsvRow& row, std::size_t column) {
    const std::string& cell = row.cells[column];
    const auto as_point = parse_numeral(cell, DecimalMark::point);
    const bool marked = cell.find_first_of(".,") != std::string::npos;
    const auto as_comma = marked ? parse_numeral(cell, DecimalMark::comma) : as_point;
    (as_point || as_comma ? number : word).keep_first(row, column);
    if (as_point == as_comma) return;
    Cell& either = cell.find('.') != std::string::npos ? either_point : either_comma;
    (!as_comma ? only_point : !as_point ? only_comma : either).keep_first(row, column);
  }
};

class TableReader {
 public:
  TableReader(std::string_view text, const ColumnChoice& choice, const std::string& source)
      : text_(text),
        choice_(choice),
        source_(source),
        header_(choice.header.value_or(true) ? find_header(text, wanted_by(choice))
                                             : numbered_header(text)) {}

  CsvTable read() {
    choose_columns();
    survey();
    const bool worded = labels_are_words();
    CsvTable table{
        .form = {.decimal = choice_.decimal ? choice_.decimal : find_mark(worded),
                 .columns = choice_.earlier ? choice_.earlier->columns : names().size()}};
    const DecimalMark mark = table.form.decimal.value_or(DecimalMark::point);
    for (const std::size_t column : features_) table.feature_names.push_back(names()[column]);
    for (const std::size_t column : labels_) table.label_names.push_back(names()[column]);
    for_each_row([&](const CsvRow& row) {
      ++table.rows;
      if (client_) table.clients.push_back(client_of(row));
      for (const std::size_t column : features_) table.features.push_back(value(row, column, mark));
      for (const std::size_t column : labels_) {
        if (worded) {
          table.words.push_back(row.cells[column]);
        } else {
          table.labels.push_back(value(row, column, mark));
        }
      }
    });
    if (table.rows == 0) throw InputError("{} has no rows below its header: add some", source_);
    return table;
  }

 private:
  const Names& names() const { return header_.row.cells; }

  std::string place(std::size_t line, std::size_t column) const {
    return fmt::format("{} line {}, column '{}'", source_, line, shown(names()[column]));
  }

  InputError no_header() const {
    return InputError(
        "{} has no header, as line {} looks like data: add a row that names the columns{}", source_,
        header_.row.line,
        choice_.earlier ? ", as in the training data"
                        : ", or number them from 0 with --data.header false (if that line does "
                          "name them, add --data.header)");
  }

  void check_is_header(const std::vector<std::size_t>& columns) const {
    // Names that an earlier file had are names, whatever they look like.
    const bool known =
        choice_.earlier && std::ranges::all_of(choice_.features, [&](const std::string& name) {
          return header_.mentions({name});
        });
    const bool given = choice_.header && (!choice_.earlier || !*choice_.header);
    if (!known && !given && header_.could_be_data(columns)) throw no_header();
  }

  /// Without names, a column that is left out would shift the others.
  void check_same_columns() const {
    if (choice_.header.value_or(true) || !choice_.earlier) return;
    if (names().size() == choice_.earlier->columns || names() == choice_.features) return;
    throw InputError(
        "{} has {} columns, and the training data have {}: without a header, give the same",
        source_, names().size(), choice_.earlier->columns);
  }

  void choose_columns() {
    if (filled(header_.row) < (choice_.unlabelled ? 1 : 2)) {
      throw InputError(
          "{} has no header: add a row that names the columns, with commas, semicolons or tabs "
          "between",
          source_);
    }
    std::vector<std::size_t> all(names().size());
    std::iota(all.begin(), all.end(), 0);
    check_is_header(all);
    check_same_columns();
    const Columns columns(names(), source_);
    Names labels = choice_.unlabelled ? Names{} : choice_.labels;
    if (labels.empty() && !choice_.unlabelled) {
      for (const std::string& name : usual_labels) {
        if (columns.has(name)) labels.push_back(name);
      }
      if (labels.size() != 1) {
        throw InputError("{} does not show which column is the label: add --data.labels, from {}",
                         source_, listing(names()));
      }
    }
    for (const auto& name : labels) labels_.push_back(columns.find(name, "data.labels"));
    if (const std::string& name = choice_.client_id;
        !name.empty() && !choice_.unlabelled && (!choice_.earlier || columns.has(name))) {
      client_ = columns.find(name, "data.client-id");
    }
    for (const auto& name : choice_.features) {
      features_.push_back(columns.find(name, "the features"));
      if (std::ranges::count(labels_, features_.back()) > 0) {
        throw InputError("{} would be both a feature and a label: remove it from data.features",
                         shown(name));
      }
    }
    if (choice_.features.empty()) choose_other_columns(columns);
    if (features_.empty()) throw InputError("{} has no feature column: add one", source_);
    // A column that is not read may mix words and numbers, and so pass for named.
    std::vector<std::size_t> used = features_;
    used.insert(used.end(), labels_.begin(), labels_.end());
    check_is_header(used);
  }

  bool features_have_names() const {
    return !std::ranges::all_of(features_,
                                [&](auto column) { return is_numeral(names()[column]); });
  }

  void choose_other_columns(const Columns& columns) {
    std::vector<std::size_t> left_out = labels_;
    if (client_) left_out.push_back(*client_);
    for (const auto& name : choice_.ignored) {
      left_out.push_back(columns.find(name, "data.ignore"));
      if (std::ranges::count(labels_, left_out.back()) > 0) {
        throw InputError(
            "{} is a label: remove it from data.ignore, or name another in data.labels",
            shown(name));
      }
    }
    for (std::size_t column = 0; column < names().size(); ++column) {
      const std::string& name = names()[column];
      // pandas writes its row numbers without a name, and reads them back under this one.
      const bool numbers_rows = (column == 0 && name.empty()) || name.starts_with("Unnamed: ");
      if (numbers_rows || std::ranges::count(left_out, column) > 0) continue;
      if (name.empty()) {
        nameless_.push_back(column);
      } else {
        features_.push_back(columns.find(name, "the features"));
      }
    }
  }

  template <class Visit>
  void for_each_row(Visit visit) const {
    CsvScanner scanner(text_, header_.separator);
    const auto& header = names();
    const auto named =
        std::find_if_not(header.rbegin(), header.rend(), std::mem_fn(&std::string::empty));
    const auto width = static_cast<std::size_t>(header.rend() - named);
    for (CsvRow row; scanner.next(row);) {
      if (row.unclosed) {
        throw InputError("{} line {} opens a quote that never closes: close or remove it", source_,
                         row.line);
      }
      if (row.line < header_.row.line) check_is_title(row);
      if (row.line <= header_.row.line) continue;
      while (row.cells.size() > width && row.cells.back().empty()) row.cells.pop_back();
      if (row.cells.size() != width) {
        throw InputError("{} line {} has {} cells and the header {}: {}", source_, row.line,
                         row.cells.size(), width,
                         row.cells.size() < width ? "complete or remove the row"
                                                  : "quote cells that hold the separator");
      }
      visit(row);
    }
  }

  void check_is_title(const CsvRow& row) const {
    const auto holds_number = [&](std::size_t column) {
      return column < row.cells.size() && is_numeral(row.cells[column]);
    };
    if (filled(row) >= filled(header_.row) && std::ranges::all_of(features_, holds_number)) {
      if (!features_have_names()) throw no_header();
      throw InputError("{} line {} holds data above the header in line {}: put the header first",
                       source_, row.line, header_.row.line);
    }
  }

  void survey() {
    surveys_.resize(names().size());
    for_each_row([&](const CsvRow& row) {
      for (const std::size_t column : nameless_) {
        if (column >= row.cells.size() || row.cells[column].empty()) continue;
        throw InputError("{} line {} has a value in column {}, which has no name: give it one",
                         source_, row.line, column + 1);
      }
      for (const auto* columns : {&features_, &labels_}) {
        for (const std::size_t column : *columns) survey_cell(row, column);
      }
    });
  }

  void survey_cell(const CsvRow& row, std::size_t column) {
    const std::string& cell = row.cells[column];
    Survey& survey = surveys_[column];
    const bool may_be_word = labels_.size() == 1 && column == labels_.front();
    if (cell.empty() || (!(may_be_word && choice_.mixed_labels) && is_missing(cell))) {
      throw InputError("{} has no finite value ('{}'): fill it in, or remove the row",
                       place(row.line, column), cell);
    }
    if (cell == names()[column] && may_be_word && !is_numeral(cell)) {
      if (row.cells == names()) {
        throw InputError("{} line {} repeats the header: remove it", source_, row.line);
      }
      if (!features_have_names() && !choice_.header && !choice_.earlier) throw no_header();
    }
    if (cell.find('\n') != std::string::npos) {
      throw InputError("{} spans several lines: check its quotes", place(row.line, column));
    }
    survey.add(row, column);
    if (survey.word && !may_be_word) {
      throw InputError(
          "{} holds '{}', which is no number: correct it, give each category a column of 0 and 1 "
          "(pandas.get_dummies), or {}",
          place(row.line, column), shown(cell), how_to_drop_words(row));
    }
  }

  /// Names all of the row's features with words, so that one more try is enough.
  std::string how_to_drop_words(const CsvRow& row) const {
    Names worded;
    for (const std::size_t column : features_) {
      const std::string& cell = row.cells[column];
      if (!is_missing(cell) && !is_numeral(cell)) worded.push_back(names()[column]);
    }
    if (worded.empty() || !choice_.features.empty()) return "train without the column";
    return fmt::format("add to --data.ignore: {}", listing(worded));
  }

  bool labels_are_words() const {
    if (labels_.size() != 1) return false;
    const Survey& survey = surveys_[labels_.front()];
    if (survey.word && survey.number && !choice_.mixed_labels) {
      throw InputError(
          "{} holds the word '{}', and line {} the number {}: correct one, or make all of them "
          "class names with --data.encode-labels",
          place(survey.word.line, labels_.front()), survey.word.text, survey.number.line,
          survey.number.text);
    }
    return static_cast<bool>(survey.word);
  }

  /// Empty if no number has a mark, here or in an earlier file.
  std::optional<DecimalMark> find_mark(bool worded) const {
    std::vector<std::size_t> numeric = features_;
    if (!worded) numeric.insert(numeric.end(), labels_.begin(), labels_.end());
    Cell point;
    Cell comma;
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
      if (const Cell& cell = point ? point : comma; mark && *mark != own) {
        throw InputError(
            "{} has a decimal {} in line {} ('{}'), and the training data a decimal {}: use one",
            source_, name_of(own), cell.line, cell.text, name_of(*mark));
      }
      mark = own;
    }
    // A mark counts as grouping thousands only where its own column shows the other to be decimal.
    const bool comma_is_plain = mark == DecimalMark::comma;
    const bool point_is_plain = mark ? !comma_is_plain : header_.separator != ';';
    for (const std::size_t column : numeric) {
      const Survey& survey = surveys_[column];
      if (!mark && survey.either_point) mark = DecimalMark::point;
      const bool settled = survey.only_point || survey.only_comma;
      const Cell& doubt = survey.either_comma && !comma_is_plain ? survey.either_comma
                          : point_is_plain                       ? Cell{}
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
    const std::string& cell = row.cells[*client_];
    if (cell.empty() || is_missing(cell)) {
      throw InputError("{} names no client ('{}'): fill it in, or remove the row",
                       place(row.line, *client_), cell);
    }
    return cell;
  }

  double value(const CsvRow& row, std::size_t column, DecimalMark mark) const {
    const auto number = parse_numeral(row.cells[column], mark);
    if (!number) {
      throw InputError("{} holds '{}', which is no number with a decimal {}: check data.decimal",
                       place(row.line, column), shown(row.cells[column]), name_of(mark));
    }
    return *number;
  }

  std::string_view text_;
  const ColumnChoice& choice_;
  const std::string& source_;
  CsvHeader header_;
  std::vector<std::size_t> features_;
  std::vector<std::size_t> labels_;
  std::optional<std::size_t> client_;
  std::vector<std::size_t> nameless_;
  std::vector<Survey> surveys_;
};

}  // namespace

CsvTable parse_csv_table(std::string_view text, const ColumnChoice& choice,
                         const std::string& source) {
  return TableReader(text, choice, source).read();
}

}  // namespace parasol
