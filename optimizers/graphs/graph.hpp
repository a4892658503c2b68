#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optimizers/graphs/edges.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// Who mixes with whom in each round, and with what weight. What a worker does not give away, it
/// keeps, so each column of the mixing matrix sums to 1.
class Graph {
 public:
  struct Neighbour {
    int worker = 0;
    /// The share of its vector that comes, and that of one's own that goes to it. One may be 0.
    double in = 0;
    double out = 0;
  };

  /// `graph` and `edges`, for a rule to declare.
  static std::vector<Setting> settings(const std::string& usual);
  /// From those, and `workers`. Throws InputError.
  explicit Graph(const Settings& settings);

  /// In the order of their numbers.
  const std::vector<Neighbour>& neighbours(int worker, std::int64_t round) const;
  int workers() const { return static_cast<int>(rounds_.front().size()); }
  bool changes() const { return rounds_.size() > 1; }
  bool is_symmetric() const;
  /// Whether the rows sum to 1 too, so that equal vectors stay as they are.
  bool is_balanced() const;
  /// A worker that is cut off from another, in either direction, if those are left out.
  std::optional<int> cut_off(const std::vector<int>& without = {}) const;
  /// On average over the workers, in all rounds together.
  double mean_degree() const;

  /// 1 less the second largest modulus of an eigenvalue, per round. Not for over 1,024 workers.
  std::optional<double> spectral_gap() const;
  /// Of a symmetric graph that does not change: false if that is not certain.
  bool has_no_eigenvalue_below(double bound) const;

 private:
  /// By worker.
  using Round = std::vector<std::vector<Neighbour>>;

  static Round weighed(const std::vector<Edge>& edges, int workers);
  template <class Holds>
  bool for_all_workers(Holds holds) const;

  std::vector<Round> rounds_;
};

}  // namespace parasol
