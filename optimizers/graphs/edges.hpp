#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace parasol {

struct Edge {
  int from = 0;
  int to = 0;
  bool directed = false;
  std::optional<double> weight{};
};

/// The edges of each round. They repeat after the last.
using EdgesByRound = std::vector<std::vector<Edge>>;

const std::vector<std::string>& graph_names();
/// Throws InputError if there is no such graph on that many workers.
EdgesByRound named_graph(std::string_view name, int workers);

/// Such as "0-1 1>2:0.5; 0-2". Throws InputError.
EdgesByRound parse_edges(std::string_view text);
/// The same notation for a file's text, which may also have "0 1" or "0,1,0.5" on each line.
/// Throws InputError, which names `source` and the line.
std::string edges_of_file(const std::string& text, const std::string& source);

}  // namespace parasol
