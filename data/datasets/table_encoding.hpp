#pragma once

// From a table's cells to a model's inputs. All that this learns, it learns from the training rows.

#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Whether a table that is not yet encoded has categories or empty cells.
bool needs_encoding(Dataset& data);

/// Whether its numbers differ so much in size that the small ones would count for nothing.
bool has_unlike_scales(const Dataset& data);

/// Sets `columns`. Then gives each category an input of 0 or 1, and each empty cell its column's
/// mean. Throws InputError if that would take more than `most_bytes`.
/// If the table has the `known` columns of an earlier run, it learns nothing.
void encode_table(Dataset& data, double most_bytes, const std::vector<TableColumn>& known = {});

/// The same for other rows. A category that the training rows lacked has no input, and is added to
/// `unknown` as its column and code.
Tensor encoded_rows(const Tensor& cells, const std::vector<TableColumn>& columns,
                    std::map<std::string, std::vector<double>>* unknown = nullptr);

/// For `parasol check`.
std::string treatment_of(const TableColumn& column);

}  // namespace parasol
