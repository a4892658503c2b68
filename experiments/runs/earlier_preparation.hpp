#pragma once

// Trained weights fit their data only as those were prepared then. Each of these throws InputError.

#include <map>
#include <string>
#include <vector>

#include "data/datasets/dataset.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

/// What trained weights take for granted.
struct Preparation {
  std::vector<std::string> features;
  /// By target, the labels that its class numbers stand for.
  std::map<std::string, std::vector<std::string>> classes;
};

/// `data` are as read_data() gives them, with their sets held out.
Preparation preparation_of(Dataset data, const Settings& settings, const std::string& summary = "");

/// Refuses columns in another order, and classes with other numbers, than `source` was trained on.
void check_same_preparation(const Preparation& now, const Preparation& then,
                            const std::string& source);

/// The same for a model file that `export` wrote, which must not be standardised for twice.
void check_exported_model(const Settings& settings, Dataset data);
/// Whether `export` wrote that model file.
bool is_exported(const std::string& path);
/// Whether it did so from labels that were numbered anew.
bool has_exported_classes(const std::string& path);

}  // namespace parasol
