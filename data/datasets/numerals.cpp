#include "data/datasets/numerals.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t longest_numeral = 400;

void replace_all(std::string& text, std::string_view from, char to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + 1)) {
    text.erase(at + 1, from.size() - 1)[at] = to;
  }
}

/// Leaves any separator that does not stand between thousands, so that the number is refused.
void ungroup(std::string& text, char separator) {
  const std::size_t begin = text.find_first_not_of("+-");
  std::size_t at = text.find_first_not_of(digits, begin);
  if (at == std::string::npos || at == begin || at - begin > 3 || text[begin] == '0') return;
  while (at < text.size() && text[at] == separator &&
         std::min(text.find_first_not_of(digits, at + 1), text.size()) == at + 4) {
    text.erase(at, 1);
    at += 3;
  }
}

}  // namespace

std::optional<double> parse_numeral(std::string_view cell, DecimalMark mark) {
  if (cell.size() > longest_numeral) return std::nullopt;
  const bool comma = mark == DecimalMark::comma;
  if (!comma || cell.find('.') == std::string_view::npos) {
    if (const auto plain = parse_real(cell)) return plain;
  }
  std::string text = lowercase(cell);
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  replace_all(text, "\u2212", '-');
  for (const char* gap : {"\u00a0", "\u202f", "\u2009", "\u2019", "'"}) replace_all(text, gap, ' ');
  ungroup(text, ' ');
  ungroup(text, comma ? '.' : ',');
  if (comma) {
    if (text.find('.') != std::string::npos) return std::nullopt;
    std::replace(text.begin(), text.end(), ',', '.');
  }
  return parse_real(text);
}

bool is_numeral(std::string_view cell) {
  return parse_numeral(cell, DecimalMark::point) || parse_numeral(cell, DecimalMark::comma);
}

bool is_missing(std::string_view cell) {
  static const std::set<std::string> words{"",    "na",   "n/a", "#n/a", "<na>",
                                           "nan", "null", "?",   "-inf", "inf"};
  return words.contains(lowercase(cell));
}

}  // namespace parasol
