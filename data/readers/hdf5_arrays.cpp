#include "data/readers/hdf5_arrays.hpp"

#include <algorithm>
#include <array>

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include "data/readers/npy.hpp"
#include "data/runfile/hdf5_support.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

using hdf5::check;
using hdf5::Handle;

std::vector<std::string> names_at_root(hid_t file) {
  H5G_info_t info{};
  check(H5Gget_info(file, &info));
  std::vector<std::string> names;
  for (hsize_t index = 0; index < info.nlinks; ++index) {
    const auto name_into = [&](char* out, std::size_t size) {
      return check(
          H5Lget_name_by_idx(file, ".", H5_INDEX_NAME, H5_ITER_INC, index, out, size, H5P_DEFAULT));
    };
    std::string& name = names.emplace_back(static_cast<std::size_t>(name_into(nullptr, 0)), '\0');
    name_into(name.data(), name.size() + 1);
  }
  return names;
}

/// What lies in another file would not reach other nodes, and reads as zeros once it is gone.
Handle open_array(hid_t file, const std::string& name, const std::string& origin) {
  const auto elsewhere = [&] {
    return InputError("{} is a link, or lies in another file: store the array itself", origin);
  };
  H5L_info_t link{};
  check(H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT));
  if (link.type != H5L_TYPE_HARD) throw elsewhere();
  Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT));
  if (H5Iget_type(*object) != H5I_DATASET) {
    throw InputError("{} is a group: store an array there, as with h5py's file[name] = array",
                     origin);
  }
  const Handle creation(H5Dget_create_plist(*object));
  if (H5Pget_layout(*creation) == H5D_VIRTUAL || H5Pget_external_count(*creation) > 0) {
    throw elsewhere();
  }
  for (int index = 0; index < H5Pget_nfilters(*creation); ++index) {
    const H5Z_filter_t filter = H5Pget_filter2(*creation, static_cast<unsigned>(index), nullptr,
                                               nullptr, nullptr, 0, nullptr, nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      throw InputError("{} uses a compression that HDF5 lacks: save it with compression='gzip'",
                       origin);
    }
  }
  return object;
}

Shape shape_of(hid_t array, const std::string& origin) {
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const Handle space(H5Dget_space(array));
  const int rank = check(H5Sget_simple_extent_dims(*space, extents.data(), nullptr));
  Shape shape(extents.begin(), extents.begin() + rank);
  if (shape.empty() || shape.size() > most_dimensions || std::ranges::min(shape) < 1) {
    throw InputError(
        "{} has the shape {}: give it a row for each example, and at most {} dimensions", origin,
        shape_text(shape), most_dimensions);
  }
  if (H5Dget_storage_size(array) == 0) {
    throw InputError("{} was created but never written: save it again", origin);
  }
  return shape;
}

Array read_words(hid_t array, hid_t type, std::size_t count) {
  std::vector<std::string> words;
  if (check(H5Tis_variable_str(type)) > 0) {
    std::vector<char*> pointers(count);
    check(H5Dread(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, static_cast<void*>(pointers.data())));
    for (char* word : pointers) {
      words.emplace_back(word != nullptr ? word : "");
      H5free_memory(word);
    }
    return array_of_words(words);
  }
  const std::size_t size = H5Tget_size(type);
  std::string all(count * size, '\0');
  check(H5Dread(array, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, all.data()));
  for (std::size_t at = 0; at < all.size(); at += size) {
    const std::string padded = all.substr(at, size);
    words.push_back(padded.substr(0, padded.find('\0')));
  }
  return array_of_words(words);
}

Array read_array(hid_t array, const std::string& origin, Allowance& allowance) {
  const Shape shape = shape_of(array, origin);
  const Handle stored(H5Dget_type(array));
  const H5T_class_t kind = H5Tget_class(*stored);
  const auto unsupported = [&] {
    return InputError("{} holds neither numbers nor one word in a row: convert it", origin);
  };
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM && kind != H5T_STRING) {
    throw unsupported();
  }
  const Handle type(H5Tget_native_type(*stored, H5T_DIR_ASCEND));
  const std::size_t size = H5Tget_size(*type);
  auto bytes = static_cast<double>(size);
  for (const std::int64_t extent : shape) bytes *= static_cast<double>(extent);
  allowance.spend(bytes, origin);
  if (kind == H5T_STRING) {
    if (c10::multiply_integers(shape) != shape.front()) throw unsupported();
    return read_words(array, *type, static_cast<std::size_t>(shape.front()));
  }
  if (size > sizeof(double)) throw unsupported();
  const char letter = kind == H5T_FLOAT ? 'f' : H5Tget_sign(*type) == H5T_SGN_NONE ? 'u' : 'i';
  Tensor values = at::empty(shape, scalar_type_of(letter, static_cast<std::int64_t>(size)));
  check(H5Dread(array, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data_ptr()));
  // This is how h5py stores booleans.
  if (kind == H5T_ENUM && H5Tget_member_index(*type, "TRUE") >= 0) values = values.to(at::kBool);
  return {.name = "", .origin = "", .values = values};
}

/// From version 2 on, checksums have vouched for what HDF5 reads, so a version that it does not
/// know is no damage.
bool is_too_new(const hdf5::Error& error, hid_t file) {
  H5F_info2_t info{};
  return std::string_view(error.what()).starts_with("bad version number") && file >= 0 &&
         H5Fget_info2(file, &info) >= 0 && info.super.version >= 2;
}

}  // namespace

Dataset read_hdf5_arrays(const std::filesystem::path& path, const std::string& client_id,
                         Allowance& allowance) {
  const auto lock = hdf5::enter();
  Handle file;
  try {
    file = Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *hdf5::unlocked_access()));
    return collect_arrays(names_at_root(*file), path, client_id, [&](const std::string& name) {
      const std::string origin = fmt::format("{} in {}", name, path.string());
      Array array = read_array(*open_array(*file, name, origin), origin, allowance);
      array.origin = origin;
      return array;
    });
  } catch (const hdf5::Error& error) {
    if (is_too_new(error, *file)) {
      throw InputError(
          "{} uses a newer format than this build's HDF5 {}.{} reads: write it without h5py's "
          "libver='latest', or with libver=('earliest', 'v110')",
          path.string(), H5_VERS_MAJOR, H5_VERS_MINOR);
    }
    throw InputError("{} is cut short, damaged or not HDF5 ({}): save or copy it again",
                     path.string(), error.what());
  }
}

}  // namespace parasol
