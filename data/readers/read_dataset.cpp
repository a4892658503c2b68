#include "data/readers/read_dataset.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "data/datasets/client_ids.hpp"
#include "data/files/mapped_file.hpp"
#include "data/readers/cifar.hpp"
#include "data/readers/foreign_arrays.hpp"
#include "data/readers/hdf5_arrays.hpp"
#include "data/readers/idx.hpp"
#include "data/readers/leaf.hpp"
#include "data/readers/numpy.hpp"
#include "data/readers/tables.hpp"
#include "data/readers/token_stream.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// The files of the training, test and validation sets. Any may be empty.
using SplitFiles = std::array<fs::path, 3>;

std::string suffix_of(const fs::path& path) { return lowercase(path.extension().string()); }

std::array<Split*, 3> splits_of(Dataset& data) {
  return {&data.train, &data.test, &data.validation};
}

void check_same_arrays(const std::vector<Array>& first, const std::vector<Array>& other,
                       const Split& first_split, const Split& other_split) {
  for (const Array& array : first) {
    const auto twin = std::ranges::find(other, array.name, &Array::name);
    if (twin == other.end()) {
      throw InputError("{} has no counterpart beside {}: give every split the same arrays",
                       array.origin, other_split.inputs.front().origin);
    }
    if (twin->shape() != array.shape()) {
      throw InputError("an example has the shape {} in {}, but {} in {}: store both the same way",
                       shape_text(array.shape()), array.origin, shape_text(twin->shape()),
                       twin->origin);
    }
    // Bytes may be taken for pixels, and scaled.
    const bool scaled = &first == &first_split.inputs || array.shape().size() > 1;
    if (array.words.empty() != twin->words.empty() ||
        (scaled && array.holds_bytes() != twin->holds_bytes())) {
      throw InputError("{} and {} differ in type: store both the same way", array.origin,
                       twin->origin);
    }
  }
}

void check_splits_agree(Dataset& data) {
  for (const Split* split : data.splits()) {
    for (const Split* other : data.splits()) {
      check_same_arrays(split->inputs, other->inputs, *split, *other);
      check_same_arrays(split->targets, other->targets, *split, *other);
    }
  }
}

void check_rows(const Array& array, const Array& first) {
  if (array.rows() == first.rows()) return;
  throw InputError("{} has {} rows, but {} has {}: give each array a row for each example",
                   array.origin, array.rows(), first.origin, first.rows());
}

/// Of readers that leave checking, measuring and hashing to this.
Dataset completed(Dataset data) {
  std::string contents;
  for (Split* split : splits_of(data)) {
    for (auto* arrays : {&split->inputs, &split->targets}) {
      for (Array& array : *arrays) {
        check_rows(array, split->inputs.front());
        if (!array.words.empty() && arrays == &split->inputs) {
          throw InputError("{} holds words: turn them into numbers", array.origin);
        }
        array.measure();
        contents += array.hash();
      }
      contents += ';';
    }
    if (!split->clients) continue;
    check_rows(*split->clients, split->inputs.front());
    number_clients(*split->clients);
    contents += split->clients->hash();
  }
  data.hash = hash_bytes(contents);
  return data;
}

std::string encoding_of(const SplitFiles& files, std::size_t split, const ReadOptions& options) {
  const auto place = static_cast<std::size_t>(
      std::ranges::count_if(std::span(files).first(split), std::not_fn(&fs::path::empty)));
  return options.encodings[std::min(place, options.encodings.size() - 1)];
}

Dataset read_tables(const SplitFiles& files, const ReadOptions& options) {
  Dataset data{.kind = Dataset::Kind::table};
  ColumnChoice choice = options.columns;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (files[i].empty()) continue;
    Split& split = *splits_of(data)[i];
    split = read_table(files[i], encoding_of(files, i, options), options, choice, data);
    if (!split.empty()) continue;
    data.warnings.push_back(
        fmt::format("{} has no labels, so it is left to 'parasol predict'", files[i].string()));
  }
  return completed(std::move(data));
}

Array read_tokens(const fs::path& path, const std::string& encoding, const ReadOptions& options,
                  Allowance& allowance) {
  const std::string suffix = suffix_of(path);
  Array tokens = suffix == ".npy"   ? read_npy(path, allowance)
                 : suffix == ".bin" ? map_tokens(path, options.token_type, options.columns.header)
                                    : read_text(path, encoding, allowance);
  if (tokens.values.dim() != 1 || tokens.values.is_floating_point() || !tokens.words.empty() ||
      lowercase(path.stem().string()).starts_with("y_")) {
    throw InputError(
        "{} is one array, and no row of tokens: give a folder with x_train.npy, y_train.npy, "
        "x_test.npy and y_test.npy",
        path.string());
  }
  tokens.measure();
  if (tokens.extent.low < 0) {
    const auto bad = tokens.find([](const Tensor& block) { return block.lt(0); });
    throw InputError("{} has {} as token {}: number tokens from 0, or check data.token-type",
                     path.string(), bad->value, bad->row);
  }
  return tokens;
}

Dataset read_texts(const SplitFiles& files, const ReadOptions& options, Allowance& allowance) {
  const std::string suffix = suffix_of(files.front());
  Dataset data{.kind = suffix == ".bin" || suffix == ".npy" ? Dataset::Kind::tokens
                                                            : Dataset::Kind::bytes};
  std::string contents;
  for (std::size_t i = 0; i < files.size(); ++i) {
    contents += ';';
    if (files[i].empty()) continue;
    const Array tokens = read_tokens(files[i], encoding_of(files, i, options), options, allowance);
    contents += hash_tensors({tokens.values});
    *splits_of(data)[i] = sequences_of(tokens, options.sequence_length);
  }
  data.hash = hash_bytes(contents);
  return data;
}

Dataset read_split_files(const SplitFiles& files, const ReadOptions& options,
                         Allowance& allowance) {
  const std::string suffix = suffix_of(files.front());
  const ColumnChoice& columns = options.columns;
  const bool names_columns = !columns.labels.empty() || !columns.features.empty() ||
                             !columns.ignored.empty() || !columns.client_id.empty();
  Dataset data =
      is_table_file(files.front()) || ((suffix == ".txt" || suffix.empty()) && names_columns)
          ? read_tables(files, options)
          : read_texts(files, options, allowance);
  std::ranges::copy_if(files, std::back_inserter(data.files), std::not_fn(&fs::path::empty));
  return data;
}

void refuse_pickle(const fs::path& path) {
  static const std::set<std::string> suffixes{".pkl", ".pickle", ".pt", ".pth", ".joblib"};
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  const bool looks_pickled = suffix_of(path) != ".bin" && bytes.size() > 2 && bytes[0] == '\x80' &&
                             bytes[1] >= 2 && bytes[1] <= 5 && bytes.ends_with('.');
  if (looks_pickled || suffixes.contains(suffix_of(path))) {
    throw InputError(
        "{} is a pickle, which could run code and is never loaded: load it in Python, and write it "
        "with parasol.save_data or numpy.savez",
        path.string());
  }
}

Dataset read_file(const fs::path& path, const ReadOptions& options, Allowance& allowance) {
  static const std::set<std::string> plain{".txt", ".text", ".md", ".raw", ".bin", ".npy", ""};
  refuse_pickle(path);
  const std::string suffix = suffix_of(path);
  const std::string& client_id = options.columns.client_id;
  if (suffix == ".json") return completed(read_leaf({.undivided = {path}}, allowance));
  if (suffix == ".npz") return completed(read_npz(path, client_id, allowance));
  if (suffix == ".h5" || suffix == ".hdf5" || suffix == ".hdf") {
    return completed(read_hdf5_arrays(path, client_id, allowance));
  }
  if (suffix == ".npy" && options.lone_array_is_input) {
    Dataset data;
    data.undivided = true;
    data.files = {path};
    data.train.inputs = {read_npy(path, allowance)};
    data.train.inputs.front().name = "x";
    return completed(std::move(data));
  }
  if (path.filename().string().find("-ubyte") != std::string::npos) {
    throw InputError("{} is one IDX file: give the folder that holds all four", path.string());
  }
  if (suffix != ".bin" && suffix != ".npy") {
    if (auto sparse = read_libsvm_file(path, options, allowance))
      return completed(std::move(*sparse));
  }
  if (!plain.contains(suffix) && !is_table_file(path)) {
    throw InputError(
        "{} has an unknown ending: give .npz, .hdf5, .csv, .parquet, .xlsx, .json, .txt, .bin, "
        ".npy or a folder",
        path.string());
  }
  Dataset data = read_split_files({path}, options, allowance);
  data.undivided = true;
  return data;
}

/// Such as train.csv with test.csv.
std::optional<SplitFiles> find_split_files(const fs::path& folder,
                                           const std::set<std::string>& names) {
  std::optional<SplitFiles> found;
  for (const std::string suffix : {".csv", ".tsv", ".csv.gz", ".tsv.gz", ".data", ".parquet",
                                   ".xlsx", ".txt", ".bin", ".npy"}) {
    if (!names.contains("train" + suffix)) continue;
    if (found) {
      throw InputError("{} has both {} and train{}: keep one dataset per folder", folder.string(),
                       found->front().filename().string(), suffix);
    }
    found = {folder / ("train" + suffix)};
    for (const std::string stem : {"test", "validation", "valid", "val"}) {
      if (!names.contains(stem + suffix)) continue;
      fs::path& file = (*found)[stem == "test" ? 1 : 2];
      if (!file.empty()) {
        throw InputError("{} has both {} and {}{}: keep one validation set", folder.string(),
                         file.filename().string(), stem, suffix);
      }
      file = folder / (stem + suffix);
    }
  }
  return found;
}

Dataset read_folder(const fs::path& folder, const ReadOptions& options, Allowance& allowance) {
  std::set<std::string> names;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    names.insert(entry.path().filename().string());
  }
  if (error) throw InputError("cannot read the folder {}: {}", folder.string(), error.message());
  std::vector<std::string> arrays;
  for (const std::string& name : names) {
    if (name.find("-idx") != std::string::npos || name.find(".idx") != std::string::npos) {
      if (name.find("images") != std::string::npos) return read_idx_folder(folder);
    }
    if (name.ends_with(".npy")) arrays.push_back(fs::path(name).stem());
  }
  if (options.token_type.empty()) {
    if (auto cifar = read_cifar_folder(folder)) return completed(std::move(*cifar));
  }
  const auto is_input = [](const std::string& name) { return name.find_first_of("xX") == 0; };
  if (std::ranges::any_of(arrays, is_input)) {
    std::vector<fs::path> files;
    Dataset data =
        collect_arrays(arrays, folder, options.columns.client_id, [&](const std::string& name) {
          return read_npy(files.emplace_back(folder / (name + ".npy")), allowance);
        });
    data.files = std::move(files);
    return completed(std::move(data));
  }
  if (auto sparse = read_libsvm_folder(folder, names, options, allowance))
    return completed(std::move(*sparse));
  if (const auto files = find_split_files(folder, names)) {
    return read_split_files(*files, options, allowance);
  }
  if (const auto files = find_leaf_files(folder)) return completed(read_leaf(*files, allowance));
  if (auto images = read_image_folder(folder, options, allowance))
    return completed(std::move(*images));
  throw InputError(
      "{} has no train-images-idx3-ubyte, x_train.npy, train.csv, train.txt, folders of images, "
      "LEAF's JSON or CIFAR "
      "binaries: check the path, or convert it with parasol.save_data",
      folder.string());
}

}  // namespace

Dataset read_dataset(const fs::path& path, const ReadOptions& options) {
  Allowance allowance(options.most_bytes);
  std::error_code ignored;
  Dataset data = fs::is_directory(path, ignored) ? read_folder(path, options, allowance)
                                                 : read_file(path, options, allowance);
  check_splits_agree(data);
  return data;
}

}  // namespace parasol
