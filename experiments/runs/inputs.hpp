#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <typeindex>
#include <utility>

#include "data/datasets/hashing.hpp"
#include "experiments/runs/measured_cluster.hpp"

namespace parasol {

/// The files that runs read, each loaded once. The runs of a sweep share one, so they also agree on
/// a file that changes meanwhile. Copies share what is loaded. Loading throws InputError.
class Inputs {
 public:
  /// What `load` returned when this type was first asked for under this key.
  template <class Loaded, class Load>
  std::shared_ptr<const Loaded> once(const std::string& key, Load load) {
    auto& kept = loaded_[{typeid(Loaded), key}];
    if (!kept) kept = std::make_shared<Loaded>(load());
    return std::static_pointer_cast<const Loaded>(kept);
  }

  const MeasuredCluster& cluster(const std::filesystem::path& file, std::int64_t batch_size);

 private:
  std::map<std::pair<std::type_index, std::string>, std::shared_ptr<const void>> loaded_;
};

/// One name for all spellings of a path, which a resume finds from any folder. A path that leads
/// nowhere stays as it is, for its reader to report.
std::string absolute_name(const std::filesystem::path& path);

}  // namespace parasol
