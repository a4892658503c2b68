#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/runfile/schema.hpp"
#include "optimizers/tensor.hpp"

namespace parasol {

/// Appends to a private working file, and publishes it by copy and rename. The published file is
/// therefore always whole and closed: it needs neither SWMR nor locks, and no kill can damage it.
/// Failures throw std::runtime_error naming the path, and leave the published file as it was.
class RunWriter {
 public:
  /// With `kept`, continues the published file, less its final weights and the rows beyond those
  /// counts. A table without columns is left out of the file.
  RunWriter(const std::filesystem::path& path, std::vector<Table> tables,
            const std::optional<RowCounts>& kept);
  ~RunWriter();

  /// `cells` holds whole rows, one after another.
  void append(std::size_t table, std::span<const double> cells);
  void write_table(const FixedTable& fixed);
  void set_attributes(const Attributes& attributes);
  void write_weights(const std::string& name, const Tensor& weights,
                     const std::string& description);
  void publish();

  RowCounts row_counts() const;

  static std::string library_version();

 private:
  class File;

  template <class Work>
  void guarded(Work work);

  std::filesystem::path path_;
  std::unique_ptr<File> file_;
};

}  // namespace parasol
