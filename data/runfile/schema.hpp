#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace parasol {

inline constexpr std::int64_t run_file_format = 2;

struct Column {
  enum class Type : std::uint8_t { int8, int32, uint32, int64, float64 };

  std::string name;
  Type type = Type::float64;
  std::string description;
  /// Above 1, the dataset has a second dimension.
  std::size_t width = 1;
  /// A resumed file that lacks it goes on without.
  bool may_be_missing = false;
};

/// A group with one dataset per column. Rows travel as doubles, which hold every count exactly.
struct Table {
  std::string group;
  std::vector<Column> columns;
};

/// One that is written once, whole.
struct FixedTable {
  Table table;
  /// Row after row.
  std::vector<double> cells{};
};

/// By group.
using RowCounts = std::map<std::string, std::int64_t>;

using Attribute = std::variant<std::int64_t, double, std::string>;
using Attributes = std::map<std::string, Attribute>;

}  // namespace parasol
