#include "experiments/runs/inputs.hpp"

#include <fmt/format.h>

namespace parasol {

namespace fs = std::filesystem;

std::string absolute_name(const fs::path& path) {
  std::error_code missing;
  // A file keeps its own name, which tells its format, though it be a link.
  const auto name = fs::is_regular_file(path, missing)
                        ? fs::canonical(fs::absolute(path).parent_path(), missing) / path.filename()
                        : fs::canonical(path, missing);
  return missing ? path : name;
}

const MeasuredCluster& Inputs::cluster(const fs::path& file, std::int64_t batch_size) {
  return *once<MeasuredCluster>(fmt::format("{} {}", batch_size, absolute_name(file)),
                                [&] { return read_measured_cluster(file, batch_size); });
}

}  // namespace parasol
