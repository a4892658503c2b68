#include <array>
#include <cmath>

#include <fmt/ranges.h>

#include "experiments/cli/arguments.hpp"
#include "experiments/cli/commands.hpp"
#include "experiments/models/test_function.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

int surface_command(const Words& words) {
  const std::vector options{
      Setting::reals("region", "the first and last x, then y")
          .by_default(std::vector{-4.0, 4.0, -4.0, 4.0}),
      Setting::integer("points", "along each side").at_least(2).at_most(5000).by_default(200)};
  const Arguments arguments = parse_arguments(words, options);
  if (arguments.help) {
    fmt::print(
        "Usage: parasol surface PROBLEM [options]\n\n"
        "Prints a 2-D problem's values as CSV, with a line for each y and a column for each x.\n{}",
        describe_settings({{.title = "Options", .settings = options}}));
    return exit_finished;
  }
  const TestFunction function = find_test_function(sole_operand(arguments, "surface PROBLEM"));
  const auto& region = arguments.options.reals("region");
  if (function.dimension != 2) throw InputError("{} is not 2-D: choose another", function.name);
  if (region.size() != 4) throw InputError("region needs four numbers, as in --region=-4,4,-4,4");

  const auto points = static_cast<std::size_t>(arguments.options.integer("points"));
  const auto coordinate = [&](std::size_t axis, std::size_t index) {
    const double share = static_cast<double>(index) / static_cast<double>(points - 1);
    return std::lerp(region[2 * axis], region[2 * axis + 1], share);
  };
  std::array<double, 2> gradient{};
  std::vector<double> values(points);
  for (std::size_t row = 0; row < points; ++row) {
    for (std::size_t column = 0; column < points; ++column) {
      values[column] =
          function.value(std::array{coordinate(0, column), coordinate(1, row)}, gradient);
    }
    fmt::print("{}\n", fmt::join(values, ","));
  }
  return exit_finished;
}

}  // namespace parasol
