#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/datasets/array.hpp"
#include "data/datasets/hashing.hpp"
#include "data/datasets/table_form.hpp"

namespace parasol {

/// A batch, in the order of its split's arrays.
struct Examples {
  std::vector<Tensor> inputs;
  std::vector<Tensor> targets;
};

/// Copies share their values.
struct Split {
  /// Each sorted by name.
  std::vector<Array> inputs{};
  std::vector<Array> targets{};
  /// The rows of the arrays that belong to this split; all of them if null.
  std::shared_ptr<const std::vector<std::int64_t>> rows{};
  /// The client of each row of the arrays, if the data name them.
  std::optional<Array> clients{};

  bool empty() const { return inputs.empty(); }
  std::int64_t size() const;
  /// Where these examples lie in the arrays.
  std::vector<std::int64_t> rows_of(std::span<const std::int64_t> examples) const;
  Split only(std::span<const std::int64_t> examples) const;
  /// Encoded, but not yet standardised.
  Examples gather(std::span<const std::int64_t> examples) const;
};

/// From `first` up to `end`, which is left out.
std::vector<std::int64_t> consecutive(std::int64_t first, std::int64_t end);

/// What the training rows have shown of a table's feature.
struct TableColumn {
  std::string name;
  /// In the order of their inputs. Empty for a column of numbers.
  std::vector<std::string> categories{};
  double mean = 0;
  std::int64_t missing = 0;
};

struct Dataset {
  enum class Kind : std::uint8_t { arrays, table, bytes, tokens };

  Kind kind = Kind::arrays;
  Split train{};
  Split test{};
  Split validation{};
  /// The data named no splits, and were all read into `train`.
  bool undivided = false;
  /// Its format is one for images.
  bool holds_images = false;
  /// Of a table's input: its columns, and once it is encoded, its categories too.
  std::vector<std::string> feature_names{};
  /// Set by encode_table().
  std::vector<TableColumn> columns{};
  /// The columns that are no features by default, each with the reason.
  std::map<std::string, std::string> left_out{};
  /// Of what reading has decided for the user.
  std::vector<std::string> warnings{};
  TableForm table_form{};
  std::vector<std::filesystem::path> files{};
  /// Of the unpacked contents, so that compression, spelling and file names do not matter.
  std::string hash{};

  bool is_text() const { return kind == Kind::bytes || kind == Kind::tokens; }

  /// Those that are not empty.
  std::vector<Split*> splits();
  /// One input or target in each of them.
  std::vector<Array*> input(std::size_t index);
  std::vector<Array*> target(std::size_t index);
};

/// Over several arrays.
Extent extent_of(const std::vector<Array*>& arrays);

}  // namespace parasol
