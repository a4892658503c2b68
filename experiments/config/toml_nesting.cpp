#include "experiments/config/toml_nesting.hpp"

#include <algorithm>

namespace parasol {
namespace {

/// The place of the last letter of the string that opens at `first`, or one beyond the text.
std::size_t end_of_string(std::string_view text, std::size_t first) {
  const char quote = text[first];
  const auto is_triple = [&](std::size_t at) {
    return text.substr(at).starts_with(quote == '"' ? R"(""")" : "'''");
  };
  const bool multi_line = is_triple(first);
  std::size_t at = first + (multi_line ? 3 : 1);
  for (; at < text.size(); ++at) {
    if (quote == '"' && text[at] == '\\') {
      ++at;
    } else if (multi_line && is_triple(at)) {
      // The string itself may end in quotes.
      return std::min(text.find_first_not_of(quote, at), text.size()) - 1;
    } else if (!multi_line && (text[at] == quote || text[at] == '\n')) {
      break;
    }
  }
  return at;
}

}  // namespace

std::optional<std::size_t> line_nested_too_deeply(std::string_view text) {
  int brackets = 0;
  int parts = 1;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '"' || letter == '\'') at = end_of_string(text, at);
    if (letter == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (letter == '[' || letter == '{') ++brackets;
    if (letter == ']' || letter == '}') brackets = std::max(brackets - 1, 0);
    if (letter == '.') ++parts;
    if (letter == '=' || letter == ',' || letter == '\n') parts = 1;
    if (std::max(brackets, parts) > deepest_nesting) {
      return 1 + std::ranges::count(text.substr(0, at), '\n');
    }
  }
  return std::nullopt;
}

}  // namespace parasol
