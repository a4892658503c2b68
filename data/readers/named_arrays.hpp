#pragma once

// Datasets whose arrays are called x_train, y_test.NAME and so on. All throw InputError.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"

namespace parasol {

/// Reads those of `names` that belong to a dataset, and puts each in its place. The dataset's one
/// file is `source`. A `client_id` is what the arrays of client ids have in place of x.
Dataset collect_arrays(const std::vector<std::string>& names, const std::filesystem::path& source,
                       const std::string& client_id,
                       const std::function<Array(const std::string&)>& read);

/// Counts what a reader is about to unpack, before it allocates for it.
class Allowance {
 public:
  explicit Allowance(double bytes) : left_(bytes) {}

  void spend(double bytes, const std::string& origin);

 private:
  double left_;
};

}  // namespace parasol
