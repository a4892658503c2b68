#include "data/readers/foreign_arrays.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include <fmt/ranges.h>

#include "data/readers/converted_file.hpp"
#include "data/readers/gzip_file.hpp"
#include "data/readers/numpy.hpp"
#include "data/readers/zip_archive.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

/// A number, and then only INDEX:VALUE. Some lines may have no pair.
bool begins_as_libsvm(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  // Nothing else is read in this packing.
  if (path.extension() == ".bz2") return true;
  constexpr std::size_t most_bytes = 1 << 14;
  std::string text = first_unpacked_bytes(path, most_bytes);
  if (text.size() == most_bytes) text.erase(std::min(text.find_last_of(" \n"), text.size()));
  std::istringstream lines(text);
  bool has_pair = false;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string word;
    if (words >> word && !parse_real(word)) return false;
    while (words >> word) {
      const std::size_t colon = word.find(':');
      if (colon == std::string::npos || !parse_real(word.substr(colon + 1))) return false;
      if (!parse_integer(word.substr(0, colon)) && !word.starts_with("qid:")) return false;
      has_pair = true;
    }
  }
  return has_pair;
}

/// `arguments` lack the allowance and the shape, which come after the path.
Dataset converted_arrays(std::vector<std::string> arguments, const ReadOptions& options,
                         Allowance& allowance) {
  const std::string source = arguments.at(1);
  arguments.insert(arguments.begin() + 2,
                   {fmt::format("{}", options.most_bytes),
                    fmt::format("{}", fmt::join(options.trained_shape, ","))});
  const ConvertedFile arrays(options.converter, arguments);
  Dataset data = read_npz(arrays.path(), "", allowance);
  for (Split* split : data.splits()) {
    for (Array& input : split->inputs) input.origin = source;
    for (Array& target : split->targets) target.origin = source;
  }
  // A LIBSVM file's columns are named by their indices, which may count from 0.
  if (arguments.front() != "libsvm") return data;
  const std::int64_t first =
      std::ranges::count(ZipArchive(arrays.path()).names(), "from_zero.npy") > 0 ? 0 : 1;
  for (const std::int64_t index : consecutive(first, first + data.train.inputs.front().width()))
    data.feature_names.push_back(std::to_string(index));
  return data;
}

/// The training, test and validation files, of which the last two may be empty.
Dataset read_libsvm(const std::array<fs::path, 3>& files, const ReadOptions& options,
                    Allowance& allowance) {
  const auto& known = options.columns.features;
  Dataset data =
      converted_arrays({"libsvm", files[0], files[1], files[2],
                        known.empty() || !options.columns.unlabelled ? "" : known.front()},
                       options, allowance);
  data.files.clear();
  std::ranges::copy_if(files, std::back_inserter(data.files),
                       [](const fs::path& file) { return !file.empty(); });
  return data;
}

bool holds_image(const fs::path& folder, int depth) {
  static const std::set<std::string> suffixes{".png",  ".jpg", ".jpeg", ".bmp", ".gif",
                                              ".webp", ".tif", ".tiff", ".ppm", ".pgm"};
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored), [&](const auto& entry) {
    if (entry.is_directory(ignored)) return depth > 0 && holds_image(entry.path(), depth - 1);
    return suffixes.contains(lowercase(entry.path().extension().string()));
  });
}

}  // namespace

std::optional<Dataset> read_libsvm_file(const fs::path& path, const ReadOptions& options,
                                        Allowance& allowance) {
  if (options.encodings.front() == "bytes" || !begins_as_libsvm(path)) return std::nullopt;
  return read_libsvm({path}, options, allowance);
}

std::optional<Dataset> read_libsvm_folder(const fs::path& folder,
                                          const std::set<std::string>& names,
                                          const ReadOptions& options, Allowance& allowance) {
  if (options.encodings.front() == "bytes") return std::nullopt;
  for (const std::string& name : names) {
    const bool by_stem = name == "train" || name.starts_with("train.");
    const fs::path own(name);
    const std::string packing =
        own.extension() == ".bz2" || own.extension() == ".gz" ? own.extension() : "";
    const auto beside = [&](const std::string& stem, const char* suffix) {
      const std::string other =
          by_stem ? stem + name.substr(std::string_view("train").size())
                  : name.substr(0, name.size() - packing.size()) + suffix + packing;
      return names.contains(other) ? folder / other : fs::path();
    };
    if ((by_stem || !beside("test", ".t").empty()) && begins_as_libsvm(folder / name))
      return read_libsvm({folder / name, beside("test", ".t"), beside("val", ".val")}, options,
                         allowance);
  }
  return std::nullopt;
}

std::optional<Dataset> read_image_folder(const fs::path& folder, const ReadOptions& options,
                                         Allowance& allowance) {
  if (!holds_image(folder, 2)) return std::nullopt;
  Dataset data = converted_arrays({"images", folder, std::to_string(options.image_size),
                                   options.columns.unlabelled ? "unlabelled" : ""},
                                  options, allowance);
  data.files = {folder};
  data.holds_images = true;
  return data;
}

}  // namespace parasol
