#include <algorithm>
#include <regex>
#include <sstream>

#include "optimizers/graphs/edges.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

EdgesByRound parse_edges(std::string_view text) {
  static const std::regex pattern(R"((\d{1,9})([->])(\d{1,9})(?::(.+))?)");
  // Longer words would only strain the pattern's stack.
  constexpr std::size_t longest = 64;
  EdgesByRound rounds;
  std::istringstream all{std::string(text)};
  for (std::string round; std::getline(all, round, ';');) {
    std::ranges::replace(round, ',', ' ');
    std::istringstream words(round);
    std::vector<Edge> edges;
    for (std::string word; words >> word;) {
      std::smatch parts;
      const bool fits = word.size() < longest && std::regex_match(word, parts, pattern);
      const auto weight = fits ? parse_real(parts[4].str()) : std::nullopt;
      if (!fits || (parts[4].matched && weight.value_or(0) <= 0)) {
        throw InputError(
            "rule.edges has '{}', which is no edge: write 0-1, or 0>1 for one direction, or "
            "0-1:0.25 with a weight above 0",
            word.substr(0, longest));
      }
      edges.push_back({std::stoi(parts[1]), std::stoi(parts[3]), parts[2] == ">", weight});
    }
    if (!edges.empty()) rounds.push_back(std::move(edges));
  }
  if (rounds.empty()) throw InputError("rule.edges has no edge: write some, as in 0-1,1-2");
  return rounds;
}

std::string edges_of_file(const std::string& text, const std::string& source) {
  // The last two forms of a weight are those of NetworkX's write_edgelist().
  static const std::regex columns(
      R"re(\s*"?(\d[\d.eE+]*)"?[\s,;]+"?(\d[\d.eE+]*)"?)re"
      R"re((?:[\s,;]+(?:"?([\d.eE+-]+)"?|\{'weight': ([^}]+)\}|\{\}))?[\s,;]*)re");
  static const std::regex header(R"(\W*(source|from|src)\W+(target|to|dst)(\W+weight)?\W*)",
                                 std::regex::icase);
  constexpr std::size_t longest = 200;
  const auto worker = [](const std::string& cell) {
    return fmt::format("{}", parse_real(cell).value_or(-1));
  };
  std::string edges;
  std::istringstream lines(text);
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    line = line.substr(0, line.find('#'));
    const bool is_short = line.size() < longest;
    if (std::smatch parts; is_short && std::regex_match(line, parts, columns)) {
      const std::string weight = parts[3].str() + parts[4].str();
      line = worker(parts[1]) + '-' + worker(parts[2]) + (weight.empty() ? "" : ':' + weight);
    } else if (is_short && edges.empty() && std::regex_match(line, header)) {
      continue;
    }
    try {
      if (line.find_first_not_of(" \t,;") != std::string::npos) parse_edges(line);
    } catch (const InputError&) {
      throw InputError(
          "{} line {} is no edge ('{}'): write two workers' numbers, and after them a weight above "
          "0 or nothing",
          source, number, line.substr(0, longest));
    }
    std::istringstream words(line);
    for (std::string word; words >> word;) edges += (edges.empty() ? "" : " ") + word;
  }
  return edges;
}

}  // namespace parasol
