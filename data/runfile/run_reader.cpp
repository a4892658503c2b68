#include "data/runfile/run_reader.hpp"

#include <array>

#include <fmt/ranges.h>

#include "data/files/shared_file.hpp"
#include "data/runfile/hdf5_support.hpp"
#include "data/runfile/newer_run_file.hpp"

namespace parasol {
namespace {

using hdf5::check;
using hdf5::Handle;

Handle open_scalar(hid_t file, const std::string& name) {
  Handle attribute(H5Aopen(file, name.c_str(), H5P_DEFAULT));
  if (H5Sget_simple_extent_npoints(*Handle(H5Aget_space(*attribute))) != 1) {
    throw hdf5::Error("not a single value");
  }
  return attribute;
}

std::string read_text_attribute(hid_t file, const std::string& name) {
  char* letters = nullptr;
  check(H5Aread(*open_scalar(file, name), *hdf5::text_type(), static_cast<void*>(&letters)));
  std::string value = letters != nullptr ? letters : "";
  H5free_memory(letters);
  return value;
}

std::vector<double> read_values(hid_t file, const std::string& dataset) {
  const Handle data(H5Dopen2(file, dataset.c_str(), H5P_DEFAULT));
  const hssize_t count = check(H5Sget_simple_extent_npoints(*Handle(H5Dget_space(*data))));
  std::vector<double> values(static_cast<std::size_t>(count));
  if (count > 0) {
    check(H5Dread(*data, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()));
  }
  return values;
}

}  // namespace

template <class Work>
auto RunReader::guarded(const std::string& item, Work work) const {
  const auto lock = hdf5::enter();
  for (int reopenings = 0;; ++reopenings) {
    try {
      if (!file_) open();
      return work();
    } catch (const hdf5::Error& error) {
      if (!error.is_stale()) {
        throw InputError("{} is not a whole Parasol run file (reading {}: {}): check the path",
                         path_.string(), item, error.what());
      }
      file_.reset();
      // No InputError, since nothing is wrong with the file.
      if (reopenings == most_reopenings) {
        throw std::runtime_error(fmt::format("cannot read {}: {}; check the network file system",
                                             path_.string(), error.what()));
      }
    }
  }
}

void RunReader::open() const {
  Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, *hdf5::unlocked_access()));
  const std::string run_id =
      check(H5Aexists(*file, "run_id")) > 0 ? read_text_attribute(*file, "run_id") : "";
  if (!run_id_.empty() && run_id != run_id_) {
    throw std::runtime_error(
        fmt::format("another run replaced {} while it was being read: try again", path_.string()));
  }
  run_id_ = run_id;
  file_ = std::make_unique<Handle>(std::move(file));
}

RunReader::RunReader(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path_ / "runs", ignored)) {
    throw InputError("{} is a sweep's folder: give one of the files in {}", path_.string(),
                     (path_ / "runs").string());
  }
  if (!std::filesystem::is_regular_file(path_, ignored)) {
    throw InputError("there is no run file {}: check the path", path_.string());
  }
  guarded("its header", [] {});
  if (const double format = number("format_version"); format > run_file_format) {
    throw NewerRunFile("{} has format {}, and this Parasol reads up to {}: use a newer one",
                       path_.string(), format, run_file_format);
  }
}

RunReader::~RunReader() = default;

bool RunReader::has_attribute(const std::string& name) const {
  return guarded(name, [&] { return check(H5Aexists(**file_, name.c_str())) > 0; });
}

std::string RunReader::text(const std::string& attribute) const {
  return guarded(attribute, [&] { return read_text_attribute(**file_, attribute); });
}

double RunReader::number(const std::string& attribute) const {
  return guarded(attribute, [&] {
    double value = 0;
    check(H5Aread(*open_scalar(**file_, attribute), H5T_NATIVE_DOUBLE, &value));
    return value;
  });
}

bool RunReader::has(const std::string& dataset) const {
  return guarded(dataset, [&] {
    try {
      return check(H5Lexists(**file_, dataset.c_str(), H5P_DEFAULT)) > 0;
    } catch (const hdf5::Error& error) {
      if (error.is_stale()) throw;
      // Its group is missing too.
      return false;
    }
  });
}

std::vector<std::string> RunReader::datasets(const std::string& group) const {
  return guarded(group, [&] {
    const Handle parent(H5Gopen2(**file_, group.c_str(), H5P_DEFAULT));
    H5G_info_t info{};
    check(H5Gget_info(*parent, &info));
    std::vector<std::string> names;
    for (hsize_t index = 0; index < info.nlinks; ++index) {
      const Handle child(
          H5Oopen_by_idx(*parent, ".", H5_INDEX_NAME, H5_ITER_INC, index, H5P_DEFAULT));
      if (H5Iget_type(*child) != H5I_DATASET) continue;
      std::string name(static_cast<std::size_t>(check(H5Iget_name(*child, nullptr, 0))), '\0');
      check(H5Iget_name(*child, name.data(), name.size() + 1));
      names.push_back(name.substr(1));
    }
    return names;
  });
}

std::int64_t RunReader::rows(const std::string& dataset) const {
  return guarded(dataset, [&] {
    const Handle data(H5Dopen2(**file_, dataset.c_str(), H5P_DEFAULT));
    std::array<hsize_t, H5S_MAX_RANK> extent{};
    check(H5Sget_simple_extent_dims(*Handle(H5Dget_space(*data)), extent.data(), nullptr));
    return static_cast<std::int64_t>(extent[0]);
  });
}

std::vector<double> RunReader::column(const std::string& dataset) const {
  return guarded(dataset, [&] { return read_values(**file_, dataset); });
}

std::vector<std::vector<double>> RunReader::columns(const std::string& group,
                                                    const std::vector<std::string>& names) const {
  return guarded(fmt::format("{}/{}", group, fmt::join(names, ", ")), [&] {
    std::vector<std::vector<double>> all;
    for (const auto& name : names) {
      all.push_back(read_values(**file_, fmt::format("{}/{}", group, name)));
      if (all.back().size() != all.front().size()) throw hdf5::Error("columns of unequal length");
    }
    return all;
  });
}

}  // namespace parasol
