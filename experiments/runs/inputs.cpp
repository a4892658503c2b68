#include "experiments/runs/inputs.hpp"

#include <fmt/format.h>

namespace parasol {

std::string absolute_name(const std::filesystem::path& path) {
  std::error_code missing;
  const auto name = std::filesystem::canonical(path, missing);
  return missing ? path : name;
}

const MeasuredCluster& Inputs::cluster(const std::filesystem::path& file, std::int64_t batch_size) {
  return *once<MeasuredCluster>(fmt::format("{} {}", batch_size, absolute_name(file)),
                                [&] { return read_measured_cluster(file, batch_size); });
}

}  // namespace parasol
