#include "data/readers/csv_table.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include <fmt/ranges.h>

#include "data/readers/column_survey.hpp"
#include "data/readers/csv_header.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t most_names_shown = 12;
constexpr std::size_t most_faults_shown = 20;

using Names = std::vector<std::string>;

const Names usual_labels{"label", "target", "class", "y"};

std::string listing(const Names& names) {
  Names some;
  for (const std::string& name : names) {
    if (!name.empty() && some.size() < most_names_shown) some.emplace_back(shortened(name));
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
      throw InputError("{} has no column '{}' of {}: choose from {}", source_, shortened(name),
                       setting, listing(names_));
    }
    auto places = places_.at(lowercase(name));
    if (places.size() > 1) std::erase_if(places, [&](auto i) { return names_[i] != name; });
    if (places.size() != 1) {
      throw InputError("{} has several columns called '{}': rename one", source_, shortened(name));
    }
    return places.front();
  }

 private:
  const Names& names_;
  const std::string& source_;
  std::map<std::string, std::vector<std::size_t>> places_;
};

bool mentions_all(const CsvHeader& header, const Names& names) {
  return std::ranges::all_of(names,
                             [&](const std::string& name) { return header.mentions({name}); });
}

bool shows_header(std::string_view text, const ColumnChoice& choice) {
  if (choice.header) return *choice.header;
  if (choice.earlier) return choice.earlier->has_header;
  Names names{"label", "target", "class"};
  for (const Names* given : {&choice.labels, &choice.features, &choice.ignored}) {
    names.insert(names.end(), given->begin(), given->end());
  }
  return !lacks_header(text, names);
}

class TableReader {
 public:
  TableReader(std::string_view text, const ColumnChoice& choice, const std::string& source)
      : text_(text),
        choice_(choice),
        source_(source),
        has_header_(shows_header(text, choice)),
        header_(has_header_ ? find_header(text, wanted_by(choice)) : numbered_header(text)) {}

  CsvTable read() {
    if (lacks_labels()) return {.lacks_labels = true};
    choose_columns();
    check_is_data();
    survey();
    CsvTable table{.form = choice_.earlier.value_or(
                       TableForm{.columns = names().size(), .has_header = has_header_})};
    classify_features(table);
    const bool worded = labels_are_words();
    throw_faults();
    if (features_.empty() && !table.left_out.empty()) {
      const auto& [name, reason] = *table.left_out.begin();
      throw InputError("{} has no feature, as column '{}' {}: add one", source_, shortened(name),
                       reason);
    }
    table.form.decimal = choice_.decimal ? choice_.decimal : find_mark(worded);
    const DecimalMark mark = table.form.decimal.value_or(DecimalMark::point);
    for (const std::size_t column : features_) table.feature_names.push_back(names()[column]);
    if (choice_.earlier) table.feature_names = choice_.features;
    for (const std::size_t column : labels_) table.label_names.push_back(names()[column]);
    for_each_row([&](const CsvRow& row) {
      ++table.rows;
      if (client_) table.clients.push_back(client_of(row));
      for (const std::size_t column : features_)
        table.features.push_back(feature(row, column, mark));
      for (const std::size_t column : labels_) {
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
  const Names& names() const { return header_.row.cells; }

  std::string place(std::size_t line, std::size_t column) const {
    return fmt::format("{} line {}, column '{}'", source_, line, shortened(names()[column]));
  }

  /// As a competition's test file does.
  bool lacks_labels() const {
    if (!choice_.earlier || choice_.unlabelled || !has_header_) return false;
    const CsvHeader own = find_header(text_, choice_.features);
    return !own.mentions(choice_.labels) && mentions_all(own, choice_.features) &&
           own.row.cells.size() < choice_.earlier->columns;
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
    const bool known = choice_.earlier && mentions_all(header_, choice_.features);
    const bool given = !has_header_ || (choice_.header && !choice_.earlier);
    if (!known && !given && header_.could_be_data(columns)) throw no_header();
  }

  /// Without names, a column that is left out would shift the others.
  void check_same_columns() const {
    if (has_header_ || !choice_.earlier) return;
    if (names().size() == choice_.earlier->columns || names() == choice_.features) return;
    throw InputError(
        "{} has {} columns, and the training data have {}: without a header, give the same",
        source_, names().size(), choice_.earlier->columns);
  }

  /// Among categories alone, a later file's header would pass for a row of unknown ones.
  void check_is_data() const {
    if (has_header_ || !choice_.earlier || features_.size() < 2) return;
    const auto& known = choice_.earlier->categories;
    const auto is_unknown = [&](std::size_t column) {
      const auto words = known.find(names()[column]);
      return words != known.end() &&
             !words->second.contains(category_code(header_.next.cells[column]));
    };
    if (!std::ranges::all_of(features_, is_unknown)) return;
    throw InputError("{} seems to have a header, and the training data have none: remove it",
                     source_);
  }

  void choose_columns() {
    if (filled(header_.row) < (choice_.unlabelled ? 1 : 2)) {
      if (filled(numbered_header(text_).next) > 1) throw no_header();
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
    if (labels.empty() && !choice_.unlabelled && !has_header_) labels = {names().back()};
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
                         shortened(name));
      }
    }
    if (choice_.features.empty()) choose_other_columns(columns);
    if (features_.empty()) throw InputError("{} has no feature column: add one", source_);
    is_category_.resize(names().size());
    for (const auto& name : choice_.earlier ? Names() : choice_.categories) {
      const std::size_t column = columns.find(name, "data.categories");
      if (std::ranges::count(features_, column) == 0)
        throw InputError("{} is no feature: remove it from data.categories", shortened(name));
      is_category_[column] = true;
    }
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
            shortened(name));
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
  void for_each_row(Visit visit) {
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
        faults_.push_back(fmt::format("line {} has {} cells and the {} {}: {}", row.line,
                                      row.cells.size(), has_header_ ? "header" : "first row", width,
                                      row.cells.size() < width
                                          ? "complete or remove the row"
                                          : "quote cells that hold the separator"));
      } else if (has_header_ && row.cells == header && features_have_names()) {
        faults_.push_back(fmt::format("line {} repeats the header: remove it", row.line));
      } else {
        visit(row);
      }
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
    CsvRow last;
    for_each_row([&](const CsvRow& row) {
      last = row;
      for (const std::size_t column : nameless_) {
        if (column >= row.cells.size() || row.cells[column].empty()) continue;
        throw InputError("{} line {} has a value in column {}, which has no name: give it one",
                         source_, row.line, column + 1);
      }
      for (const std::size_t column : features_) {
        ColumnSurvey& survey = surveys_[column];
        is_empty_feature(row.cells[column]) ? survey.missing.add(row, column)
                                            : survey.add(row, column);
      }
      for (const std::size_t column : labels_) survey_label(row, column);
    });
    if (last.line == 0 && faults_.empty())
      throw InputError("{} has no rows below its header: add some", source_);
    check_is_no_total(last);
  }

  void survey_label(const CsvRow& row, std::size_t column) {
    const std::string& cell = row.cells[column];
    const bool may_be_word = labels_.size() == 1;
    if (cell.empty() || (!(may_be_word && choice_.mixed_labels) && is_missing(cell)))
      return surveys_[column].missing.add(row, column);
    if (cell == names()[column] && may_be_word && !is_numeral(cell) && !features_have_names() &&
        !choice_.header && !choice_.earlier)
      throw no_header();
    surveys_[column].add(row, column);
  }

  /// Among categories, a spreadsheet's last row would pass for one more.
  void check_is_no_total(const CsvRow& last) {
    static const Names totals{"total", "totals", "grand total", "sum", "mean", "average"};
    const auto first = std::ranges::find_if_not(last.cells, &std::string::empty);
    if (first == last.cells.end() || std::ranges::count(totals, lowercase(*first)) == 0) return;
    const auto column = static_cast<std::size_t>(first - last.cells.begin());
    int rows = 0;
    const auto earlier = faults_;
    for_each_row([&](const CsvRow& row) { rows += row.cells[column] == *first ? 1 : 0; });
    faults_ = earlier;
    if (rows == 1)
      faults_.push_back(
          fmt::format("line {} sums the table up ('{}'): remove it", last.line, *first));
  }

  /// Decides what each feature is, and drops the default ones that are of no use.
  void classify_features(CsvTable& table) {
    using Kind = ColumnSurvey::Kind;
    std::vector<std::size_t> kept;
    for (std::size_t i = 0; i < features_.size(); ++i) {
      const std::size_t column = features_[i];
      const ColumnSurvey& survey = surveys_[column];
      Kind kind = is_category_[column] ? Kind::categories : survey.kind();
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
    features_ = std::move(kept);
  }

  bool labels_are_words() {
    for (const std::size_t column : labels_) {
      const ColumnSurvey& survey = surveys_[column];
      add_fault(survey.missing, column,
                fmt::format("has no finite value ('{}')", survey.missing.text),
                "fill it in, or remove the row");
      add_fault(survey.several_lines, column, "spans several lines", "check its quotes");
      if (labels_.size() > 1) {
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
    return labels_.size() == 1 && surveys_[labels_.front()].word;
  }

  /// Empty if no number has a mark, here or in an earlier file.
  std::optional<DecimalMark> find_mark(bool worded) const {
    std::vector<std::size_t> numeric = features_;
    std::erase_if(numeric, [&](std::size_t column) { return words_of_.contains(column); });
    if (!worded) numeric.insert(numeric.end(), labels_.begin(), labels_.end());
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
    const bool point_is_plain = mark ? !comma_is_plain : header_.separator != ';';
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
    const std::string& cell = row.cells[*client_];
    if (cell.empty() || is_missing(cell)) {
      throw InputError("{} names no client ('{}'): fill it in, or remove the row",
                       place(row.line, *client_), cell);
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
  bool has_header_;
  CsvHeader header_;
  std::vector<std::size_t> features_;
  std::vector<std::size_t> labels_;
  std::optional<std::size_t> client_;
  std::vector<std::size_t> nameless_;
  std::vector<bool> is_category_;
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
