#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "data/datasets/dataset.hpp"
#include "experiments/config/measured_cluster.hpp"

namespace parasol {

/// The files that runs read, each loaded once. The runs of a sweep share one, so they also agree on
/// a file that changes meanwhile. Copies share what is loaded. Loading throws InputError.
class Inputs {
 public:
  struct Data {
    std::shared_ptr<const Dataset> dataset;
    /// Of the files' contents, whatever is held out.
    std::string hash;
  };

  /// `validation` is the share of the training set to hold out, or 0.
  const Data& data(const std::filesystem::path& folder, double validation);
  const MeasuredCluster& cluster(const std::filesystem::path& file, std::int64_t batch_size);

 private:
  std::map<std::pair<std::filesystem::path, double>, Data> data_;
  std::map<std::pair<std::filesystem::path, std::int64_t>, std::shared_ptr<const MeasuredCluster>>
      clusters_;
};

}  // namespace parasol
