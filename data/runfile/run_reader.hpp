#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "data/runfile/schema.hpp"

namespace parasol {

namespace hdf5 {
class Handle;
}

/// Reads a published run file. Whatever is missing, damaged or foreign throws InputError.
/// If NFS withdraws a live run's file, it goes on in the version that replaced it.
class RunReader {
 public:
  explicit RunReader(std::filesystem::path path);
  ~RunReader();

  const std::filesystem::path& path() const { return path_; }

  bool has_attribute(const std::string& name) const;
  std::string text(const std::string& attribute) const;
  double number(const std::string& attribute) const;

  bool has(const std::string& dataset) const;
  /// The full names of the datasets directly in a group.
  std::vector<std::string> datasets(const std::string& group) const;
  std::int64_t rows(const std::string& dataset) const;
  /// All values of a dataset such as "commits/worker", row after row.
  std::vector<double> column(const std::string& dataset) const;

  /// Several columns of one group, which must be equally long.
  std::vector<std::vector<double>> columns(const std::string& group,
                                           const std::vector<std::string>& names) const;

 private:
  template <class Work>
  auto guarded(const std::string& item, Work work) const;
  void open() const;

  std::filesystem::path path_;
  mutable std::unique_ptr<hdf5::Handle> file_;
  /// Of the first version that was opened.
  mutable std::string run_id_;
};

}  // namespace parasol
