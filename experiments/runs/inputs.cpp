#include "experiments/runs/inputs.hpp"

#include "data/datasets/idx.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// One name for all spellings of a path. A path that leads nowhere is the reader's to report.
fs::path key_of(const fs::path& path) {
  std::error_code missing;
  const fs::path key = fs::canonical(path, missing);
  return missing ? path : key;
}

}  // namespace

const Inputs::Data& Inputs::data(const fs::path& folder, double validation) {
  const std::pair key(key_of(folder), validation);
  if (const auto found = data_.find(key); found != data_.end()) return found->second;
  Dataset dataset = read_idx_folder(folder);
  std::string hash = dataset.hash();
  if (validation > 0) dataset.hold_out(validation);
  return data_[key] = {.dataset = std::make_shared<Dataset>(std::move(dataset)),
                       .hash = std::move(hash)};
}

const MeasuredCluster& Inputs::cluster(const fs::path& file, std::int64_t batch_size) {
  auto& loaded = clusters_[{key_of(file), batch_size}];
  if (!loaded) loaded = std::make_shared<MeasuredCluster>(read_measured_cluster(file, batch_size));
  return *loaded;
}

}  // namespace parasol
