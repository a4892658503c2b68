#include <algorithm>

#include "experiments/config/toml_nesting.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  const auto lines = static_cast<std::size_t>(1 + std::ranges::count(bytes, '\n'));
  require(line_nested_too_deeply(bytes).value_or(1) <= lines);
}
