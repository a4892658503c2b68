#pragma once

// From the settings under data. to a dataset. All throw InputError.

#include <filesystem>
#include <memory>
#include <string>

#include "data/readers/read_dataset.hpp"
#include "experiments/runs/inputs.hpp"

namespace parasol {

/// Those that `data` may name without a path.
std::vector<std::string> dataset_names();

/// Parasol's own folder in the user's cache.
std::filesystem::path cache_folder();

/// The folder of a named dataset, or the given file or folder.
std::filesystem::path locate_dataset(const std::string& name);

ReadOptions read_options(const Settings& settings);

/// As the files hold it. Adds the defaults that depend on their kind to the settings.
std::shared_ptr<const Dataset> read_data(Settings& settings, Inputs& inputs);

/// Gives the examples the axes that the settings ask for.
void shape_data(Dataset& data, const Settings& settings);

/// Takes the test and validation sets out of the training set, where the settings ask for them.
void hold_out_sets(Dataset& data, const Settings& settings);

/// Numbers the labels that are words, and with `numbers_too` the whole numbers.
void encode_targets(Dataset& data, bool numbers_too);

/// Does all three, and also encodes a table and downscales images.
Dataset prepare_data(Dataset data, const Settings& settings,
                     const std::vector<TableColumn>& known = {});

}  // namespace parasol
