#include "data/readers/named_arrays.hpp"

#include <algorithm>
#include <regex>

#include <fmt/ranges.h>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t longest_name = 200;
constexpr std::size_t most_arrays_shown = 8;

Split& split_called(Dataset& data, const std::string& name) {
  if (name == "test") return data.test;
  return name.starts_with("val") ? data.validation : data.train;
}

void collect_clients(Dataset& data, const std::vector<std::string>& names,
                     const std::string& client_id,
                     const std::function<Array(const std::string&)>& read) {
  for (const std::string set : {"", "train", "test", "val", "valid", "validation"}) {
    const std::string wanted =
        lowercase(set.empty() ? client_id : fmt::format("{}_{}", client_id, set));
    for (const std::string& name : names) {
      if (set.empty() != data.undivided || lowercase(name) != wanted) continue;
      Split& split = split_called(data, set);
      const Array ids = read(name);
      if (split.empty()) throw InputError("{} has no x to go with it: add that", ids.origin);
      if (split.clients)
        throw InputError("{} repeats {}: remove one", ids.origin, split.clients->origin);
      split.clients = ids;
    }
  }
}

}  // namespace

Dataset collect_arrays(const std::vector<std::string>& names, const std::filesystem::path& source,
                       const std::string& client_id,
                       const std::function<Array(const std::string&)>& read) {
  static const std::regex pattern(R"(([xy])(?:_(train|test|val|valid|validation))?(?:\.(\w+))?)",
                                  std::regex::icase);
  Dataset data{.files = {source}};
  bool divided = false;
  for (const std::string& name : names) {
    std::smatch parts;
    if (name.size() > longest_name || !std::regex_match(name, parts, pattern)) {
      const std::string start = lowercase(name.substr(0, 4));
      if (start.find_first_of("xy") != 0 ||
          (start.substr(1) != "_tr" && start.substr(1) != "_te" && start.substr(1) != "_va")) {
        continue;
      }
      throw InputError(
          "{} has the array '{}': call it as x_train or y_test.NAME are, with letters, digits and "
          "_ in NAME",
          source.string(), name.substr(0, longest_name));
    }
    (parts[2].matched ? divided : data.undivided) = true;
    const std::string role = lowercase(parts.str(1));
    Split& split = split_called(data, lowercase(parts.str(2)));
    auto& arrays = role == "x" ? split.inputs : split.targets;
    Array array = read(name);
    array.name = parts[3].matched ? parts.str(3) : role;
    if (divided && data.undivided) {
      throw InputError("{} has both x or y and arrays such as x_train: keep one kind",
                       source.string());
    }
    const auto place = std::ranges::lower_bound(arrays, array.name, {}, &Array::name);
    if (place != arrays.end() && place->name == array.name) {
      throw InputError("{} repeats {}: remove one", array.origin, place->origin);
    }
    arrays.insert(place, std::move(array));
  }
  if (data.splits().empty()) {
    const auto some = std::span(names).first(std::min(names.size(), most_arrays_shown));
    throw InputError(
        "{} has no x_train among [{}]: name the arrays x_train, y_train, x_test and y_test",
        source.string(), fmt::join(some, ", "));
  }
  for (const Split* split : {&data.train, &data.test, &data.validation}) {
    if (split->inputs.empty() && !split->targets.empty()) {
      throw InputError("{} has no x to go with it: add that", split->targets.front().origin);
    }
  }
  if (!client_id.empty()) collect_clients(data, names, client_id, read);
  return data;
}

void Allowance::spend(double bytes, const std::string& origin) {
  if (bytes > left_) {
    throw InputError(
        "{} unpacks to {:.3g} GB, and {:.3g} GB of memory are left: save the arrays as "
        "little-endian .npy files in a folder, which are mapped",
        origin, bytes / 1e9, left_ / 1e9);
  }
  left_ -= bytes;
}

}  // namespace parasol
