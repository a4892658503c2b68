#include "experiments/models/task/by_name.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {

std::vector<std::optional<Value>> values_by_name(const Settings& settings, const Setting& each,
                                                 const std::vector<Array>& arrays) {
  std::vector<std::optional<Value>> values(arrays.size());
  if (!settings.has(each.name)) return values;
  const std::string& text = settings.text(each.name);
  if (text.find_first_of("=,") == std::string::npos) {
    std::ranges::fill(values, each.parse(text));
    return values;
  }
  const auto names = names_of(arrays);
  for (const std::string& entry : split(text, ',')) {
    const auto sides = split(entry, '=');
    const auto place = sides.size() == 2 ? std::ranges::find(names, sides[0]) : names.end();
    if (place == names.end()) {
      throw InputError("{} has '{}': write NAME=VALUE, where NAME is one of {}", each.name, entry,
                       fmt::join(names, ", "));
    }
    auto& value = values[static_cast<std::size_t>(place - names.begin())];
    if (value) throw InputError("{} names {} twice: remove one", each.name, *place);
    value = each.parse(sides[1]);
  }
  return values;
}

}  // namespace parasol
