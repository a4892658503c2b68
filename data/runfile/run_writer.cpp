#include "data/runfile/run_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include "data/files/atomic_file.hpp"
#include "data/runfile/hdf5_support.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;
using hdf5::check;
using hdf5::Handle;
using Extent = std::array<hsize_t, 2>;

/// Small, so that a short run makes a small file.
constexpr hsize_t chunk_rows = 512;

hid_t stored_type(Column::Type type) {
  switch (type) {
    case Column::Type::int8:
      return H5T_STD_I8LE;
    case Column::Type::int32:
      return H5T_STD_I32LE;
    case Column::Type::uint32:
      return H5T_STD_U32LE;
    case Column::Type::int64:
      return H5T_STD_I64LE;
    case Column::Type::float64:
      break;
  }
  return H5T_IEEE_F64LE;
}

int rank(const Column& column) { return column.width > 1 ? 2 : 1; }

void write_attribute(hid_t object, const std::string& name, const Attribute& value) {
  if (check(H5Aexists(object, name.c_str())) > 0) check(H5Adelete(object, name.c_str()));
  const auto write = [&](hid_t type, const void* data) {
    const Handle space(H5Screate(H5S_SCALAR));
    const Handle attribute(
        H5Acreate2(object, name.c_str(), type, *space, H5P_DEFAULT, H5P_DEFAULT));
    check(H5Awrite(*attribute, type, data));
  };
  if (const auto* whole = std::get_if<std::int64_t>(&value)) write(H5T_NATIVE_INT64, whole);
  if (const auto* number = std::get_if<double>(&value)) write(H5T_NATIVE_DOUBLE, number);
  if (const auto* text = std::get_if<std::string>(&value)) {
    const char* letters = text->c_str();
    write(*hdf5::text_type(), static_cast<const void*>(&letters));
  }
}

Handle create_dataset(hid_t file, const std::string& path, hid_t type, hid_t space, hid_t layout,
                      const std::string& description) {
  const Handle links(H5Pcreate(H5P_LINK_CREATE));
  check(H5Pset_create_intermediate_group(*links, 1));
  Handle dataset(H5Dcreate2(file, path.c_str(), type, space, *links, layout, H5P_DEFAULT));
  write_attribute(*dataset, "description", description);
  return dataset;
}

Handle create_column(hid_t file, const std::string& path, const Column& column) {
  const Extent empty{0, column.width};
  const Extent most{H5S_UNLIMITED, column.width};
  const Extent chunk{chunk_rows, column.width};
  const Handle space(H5Screate_simple(rank(column), empty.data(), most.data()));
  const Handle layout(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_chunk(*layout, rank(column), chunk.data()));
  return create_dataset(file, path, stored_type(column.type), *space, *layout, column.description);
}

class OpenTable {
 public:
  OpenTable(hid_t file, Table table, const std::optional<RowCounts>& kept)
      : table_(std::move(table)) {
    if (kept && kept->contains(table_.group)) rows_ = kept->at(table_.group);
    for (const Column& column : table_.columns) {
      const std::string path = table_.group + '/' + column.name;
      row_width_ += column.width;
      auto& dataset = datasets_.emplace_back();
      if (kept && column.may_be_missing && check(H5Lexists(file, path.c_str(), H5P_DEFAULT)) == 0)
        continue;
      dataset = kept ? Handle(H5Dopen2(file, path.c_str(), H5P_DEFAULT))
                     : create_column(file, path, column);
      const Extent size{static_cast<hsize_t>(rows_), column.width};
      check(H5Dset_extent(**dataset, size.data()));
    }
  }

  void append(std::span<const double> cells) {
    if (cells.empty()) return;
    const std::size_t added = cells.size() / row_width_;
    const auto before = static_cast<hsize_t>(rows_);
    std::vector<double> values;
    std::size_t offset = 0;
    for (std::size_t index = 0; index < datasets_.size(); ++index) {
      const Column& column = table_.columns[index];
      values.resize(added * column.width);
      for (std::size_t part = 0; part < column.width; ++part) {
        for (std::size_t row = 0; row < added; ++row)
          values[row * column.width + part] = cells[row * row_width_ + offset + part];
      }
      offset += column.width;

      const auto& open = datasets_[index];
      if (!open) continue;
      const hid_t dataset = **open;
      const Extent start{before, 0};
      const Extent count{added, column.width};
      const Extent size{before + added, column.width};
      check(H5Dset_extent(dataset, size.data()));
      const Handle target(H5Dget_space(dataset));
      check(H5Sselect_hyperslab(*target, H5S_SELECT_SET, start.data(), nullptr, count.data(),
                                nullptr));
      const Handle source(H5Screate_simple(rank(column), count.data(), nullptr));
      check(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, *source, *target, H5P_DEFAULT, values.data()));
    }
    rows_ += static_cast<std::int64_t>(added);
  }

  void count_into(RowCounts& counts) const {
    if (!datasets_.empty()) counts[table_.group] = rows_;
  }

 private:
  Table table_;
  std::vector<std::optional<Handle>> datasets_;
  std::size_t row_width_ = 0;
  std::int64_t rows_ = 0;
};

}  // namespace

class RunWriter::File {
 public:
  Handle handle;
  /// The only way to the working file's bytes: it has no name, so a kill leaves nothing behind.
  Descriptor bytes;
  std::vector<OpenTable> tables;
  Attributes written;
};

template <class Work>
void RunWriter::guarded(Work work) {
  const auto lock = hdf5::enter();
  try {
    work();
  } catch (const hdf5::Error& error) {
    throw write_error(path_, error.what());
  } catch (const fs::filesystem_error& error) {
    throw write_error(path_, error.code().message());
  }
}

RunWriter::RunWriter(const fs::path& path, std::vector<Table> tables,
                     const std::optional<RowCounts>& kept)
    : path_(path), file_(std::make_unique<File>()) {
  guarded([&] {
    const fs::path working = beside(path, ".working");
    const auto forget_name = c10::make_scope_exit([&] { unlink(working.c_str()); });
    const Handle access = hdf5::unlocked_access();
    if (kept) {
      fs::copy_file(path, working, fs::copy_options::overwrite_existing);
      fs::permissions(working, fs::perms::owner_write, fs::perm_options::add);
      file_->handle = Handle(H5Fopen(working.c_str(), H5F_ACC_RDWR, *access));
      for (const char* name :
           {"weights/final", "weights/buffers", "weights/members", "weights/member_buffers"}) {
        if (check(H5Lexists(*file_->handle, name, H5P_DEFAULT)) > 0) {
          check(H5Ldelete(*file_->handle, name, H5P_DEFAULT));
        }
      }
    } else {
      file_->handle = Handle(H5Fcreate(working.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, *access));
    }
    file_->bytes = Descriptor(open(working.c_str(), O_RDONLY | O_CLOEXEC));
    if (file_->bytes.get() < 0) throw write_error(path, std::strerror(errno));
    for (Table& table : tables) file_->tables.emplace_back(*file_->handle, std::move(table), kept);
  });
  set_attributes({{"format_version", run_file_format}});
}

RunWriter::~RunWriter() = default;

void RunWriter::append(std::size_t table, std::span<const double> cells) {
  guarded([&] { file_->tables.at(table).append(cells); });
}

void RunWriter::write_table(const FixedTable& fixed) {
  guarded([&] { OpenTable(*file_->handle, fixed.table, std::nullopt).append(fixed.cells); });
}

void RunWriter::set_attributes(const Attributes& attributes) {
  guarded([&] {
    for (const auto& [name, value] : attributes) {
      // HDF5 never reclaims the space of a replaced text.
      const auto known = file_->written.find(name);
      if (known != file_->written.end() && known->second == value) continue;
      write_attribute(*file_->handle, name, value);
      file_->written[name] = value;
    }
  });
}

void RunWriter::write_weights(const std::string& name, const Tensor& weights,
                              const std::string& description) {
  guarded([&] {
    const hid_t type = weights.scalar_type() == at::kDouble ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT;
    const auto count = static_cast<hsize_t>(weights.numel());
    const Handle space(H5Screate_simple(1, &count, nullptr));
    const Handle dataset =
        create_dataset(*file_->handle, "weights/" + name, type, *space, H5P_DEFAULT, description);
    check(H5Dwrite(*dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, weights.cpu().const_data_ptr()));
  });
}

void RunWriter::publish() {
  guarded([&] { check(H5Fflush(*file_->handle, H5F_SCOPE_GLOBAL)); });
  AtomicFile copy(path_);
  copy.copy_from(file_->bytes);
  copy.commit();
}

RowCounts RunWriter::row_counts() const {
  RowCounts counts;
  for (const OpenTable& table : file_->tables) table.count_into(counts);
  return counts;
}

std::string RunWriter::library_version() {
  return fmt::format("{}.{}.{}", H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE);
}

}  // namespace parasol
