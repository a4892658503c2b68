#include <algorithm>
#include <cmath>

#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_eigvals.h>
#include <ATen/ops/linalg_eigvalsh.h>

#include "optimizers/graphs/graph.hpp"
#include "optimizers/runtime/maths_thread.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {
namespace {

/// Eigenvalues cost the cube of this.
constexpr int most_workers = 1024;

Tensor mixing_matrix(const Graph& graph, std::int64_t round) {
  Tensor matrix = at::eye(graph.workers(), at::kDouble);
  auto cells = matrix.accessor<double, 2>();
  for (int worker = 0; worker < graph.workers(); ++worker) {
    for (const Graph::Neighbour& neighbour : graph.neighbours(worker, round)) {
      cells[worker][neighbour.worker] = neighbour.in;
      cells[worker][worker] -= neighbour.out;
    }
  }
  return matrix;
}

}  // namespace

std::optional<double> Graph::spectral_gap() const {
  if (workers() > most_workers) return std::nullopt;
  const MathsScope scope;
  Tensor product = mixing_matrix(*this, 0);
  for (std::int64_t round = 1; round < std::ssize(rounds_); ++round)
    product = mixing_matrix(*this, round).mm(product);
  // The columns sum to 1, so this moves that eigenvalue to 0 and leaves the others.
  product.sub_(1.0 / workers());
  const bool is_simple = is_symmetric() && !changes();
  const auto second = (is_simple ? at::linalg_eigvalsh(product) : at::linalg_eigvals(product))
                          .abs()
                          .max()
                          .item<double>();
  // A root would magnify the rounding errors of an exact mean.
  return second < 1e-12
             ? 1
             : 1 - std::pow(std::min(second, 1.0), 1 / static_cast<double>(rounds_.size()));
}

bool Graph::has_no_eigenvalue_below(double bound) const {
  constexpr double rounding = 1e-9;
  // Gershgorin's circles.
  const bool certain = std::ranges::all_of(rounds_.front(), [&](const std::vector<Neighbour>& own) {
    double least = 1;
    for (const Neighbour& neighbour : own) least -= 2 * neighbour.out;
    return least > bound - rounding;
  });
  if (certain || workers() > most_workers) return certain;
  const MathsScope scope;
  return at::linalg_eigvalsh(mixing_matrix(*this, 0)).min().item<double>() > bound - rounding;
}

}  // namespace parasol
