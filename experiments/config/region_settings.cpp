#include "experiments/config/region_settings.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

using Routes = std::vector<std::vector<Route>>;

/// Measured between AWS regions by Yuan et al. (2022), arXiv:2206.01288, and published in
/// DS3Lab/DT-FM. Each row goes to the regions after it. The tenth is Ireland.
Routes routes_of_ten_regions() {
  // clang-format off
  constexpr std::array<double, 45> milliseconds{
      67, 49, 96, 124, 163, 139, 136, 143, 124,  // Oregon
      11, 143, 172, 230, 197, 76, 90, 67,  // Virginia
      130, 159, 197, 185, 86, 99, 77,  // Ohio
      34, 73, 100, 210, 223, 199,  // Tokyo
      74, 148, 238, 235, 228,  // Seoul
      92, 169, 155, 179,  // Singapore
      262, 265, 254,  // Sydney
      14, 12,  // London
      24,  // Frankfurt
  };
  constexpr std::array<double, 45> megabits{
      790, 1100, 523, 460, 341, 360, 420, 404, 482,  // Oregon
      1120, 524, 500, 364, 383, 1160, 1020, 1050,  // Virginia
      694, 529, 452, 484, 1050, 799, 1140,  // Ohio
      1100, 1010, 761, 366, 360, 465,  // Tokyo
      1140, 580, 342, 358, 335,  // Seoul
      816, 500, 535, 492,  // Singapore
      326, 328, 344,  // Sydney
      1140, 1090,  // London
      1080,  // Frankfurt
  };
  // clang-format on
  const auto route = [](double delay, double rate) { return Route{delay / 1e3, rate * 1e6 / 8}; };
  Routes routes(10, std::vector(10, route(5, 2000)));
  std::size_t pair = 0;
  for (std::size_t a = 0; a < routes.size(); ++a) {
    for (std::size_t b = a + 1; b < routes.size(); ++b, ++pair)
      routes[a][b] = routes[b][a] = route(milliseconds.at(pair), megabits.at(pair));
  }
  return routes;
}

/// Writes a square matrix, row by row, into that field of the routes.
void fill_routes(Routes& routes, double Route::* field, const Settings& settings,
                 const char* name) {
  if (!settings.has(name)) return;
  const std::vector<double>& values = settings.reals(name);
  const auto side =
      routes.empty() ? static_cast<std::size_t>(std::sqrt(values.size())) : routes.size();
  if (side * side != values.size()) {
    throw InputError(
        "{} has {} numbers: give one for each ordered pair of regions, such as {} for {}", name,
        values.size(), side * side, side);
  }
  routes.resize(side, std::vector<Route>(side));
  for (std::size_t i = 0; i < values.size(); ++i) routes[i / side][i % side].*field = values[i];
}

}  // namespace

std::vector<Setting> region_settings() {
  return {
      Setting::reals("cluster.regions",
                     "each worker's region, from 0; by default they take turns among all that "
                     "have routes")
          .at_least(0)
          .at_most(1e4),
      Setting::integer("cluster.server-region", "where the server stands; by default 0")
          .at_least(0)
          .at_most(1e4),
      Setting::reals("cluster.delays",
                     "seconds from each region to each, row by row, in place of the server's link")
          .at_least(0)
          .at_most(1e6),
      Setting::reals("cluster.bandwidths",
                     "the same in bytes per second, for each pair of machines")
          .at_least(1e-3),
      Setting::real("cluster.bandwidth-factor",
                    "on all routes; 0.01 gives the transfers of a model a hundred times as large")
          .at_least(1e-9)
          .at_most(1e9)};
}

bool has_routes(const Settings& settings) {
  return settings.text("cluster.name") == ten_regions || settings.has("cluster.delays") ||
         settings.has("cluster.bandwidths");
}

void add_regions(Cluster& cluster, const Settings& settings) {
  if (settings.text("cluster.name") == ten_regions) cluster.routes = routes_of_ten_regions();
  fill_routes(cluster.routes, &Route::latency_seconds, settings, "cluster.delays");
  fill_routes(cluster.routes, &Route::bytes_per_second, settings, "cluster.bandwidths");
  for (Route& route : cluster.routes | std::views::join)
    route.bytes_per_second *= settings.real_or("cluster.bandwidth-factor", 1);
  cluster.server_region = static_cast<int>(settings.real_or("cluster.server-region", 0));
  const auto workers = static_cast<int>(settings.integer("workers"));
  if (settings.has("cluster.regions")) {
    for (const double region : settings.reals("cluster.regions")) {
      if (region != std::floor(region))
        throw InputError("cluster.regions holds {}: give whole numbers", region);
      cluster.regions.push_back(static_cast<int>(region));
    }
  } else if (const auto count = static_cast<int>(cluster.routes.size()); count > 0) {
    for (int worker = 0; worker < workers; ++worker) cluster.regions.push_back(worker % count);
  }
  check_regions(cluster, workers);
}

void check_regions(const Cluster& cluster, int workers) {
  if (!cluster.regions.empty() && std::ssize(cluster.regions) != workers) {
    throw InputError("cluster.regions has {} numbers for {} workers: give one for each",
                     cluster.regions.size(), workers);
  }
  const auto count = std::ssize(cluster.routes);
  if (std::ranges::any_of(cluster.routes,
                          [&](const auto& row) { return std::ssize(row) != count; }))
    throw InputError("the cluster's routes need one for each ordered pair of regions");
  std::vector<int> used = cluster.regions;
  used.push_back(cluster.server_region);
  for (const int region : used) {
    if (region < 0 || (count > 0 && region >= count))
      throw InputError("there is no route to region {}: use 0 to {}", region, count - 1);
  }
}

}  // namespace parasol
