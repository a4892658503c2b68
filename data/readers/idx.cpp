#include "data/readers/idx.hpp"

#include <algorithm>
#include <regex>
#include <vector>

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>

#include "data/readers/gzip_file.hpp"
#include "data/readers/idx_header.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t most_classes = 100'000;

/// Accepts the published names, EMNIST's prefixes, and the dot that some unpackers leave.
fs::path find_file(const fs::path& folder, const std::string& split, const std::string& content) {
  const std::string splits = split == "train" ? "train" : "t10k|test";
  const std::regex pattern(fmt::format(R"((.*-)?({})-{}[-.]idx\d(-\w+)?(\.gz)?)", splits, content));
  std::vector<fs::path> found;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with('.') && !entry.is_directory() && std::regex_match(name, pattern)) {
      found.push_back(entry.path());
    }
  }
  if (error) throw InputError("cannot read the folder {}: {}", folder.string(), error.message());
  if (found.empty()) {
    throw InputError("{} has no {}-{}-idx{}-ubyte or .gz: give a folder with all four IDX files",
                     folder.string(), split, content, content == "images" ? 3 : 1);
  }
  // A file beside its own .gz is no ambiguity: the unpacked one sorts first.
  std::ranges::sort(found);
  for (const auto& other : found) {
    if (other != found.front() && other.string() != found.front().string() + ".gz") {
      throw InputError("{} has both {} and {}: keep one dataset per folder", folder.string(),
                       found.front().filename().string(), other.filename().string());
    }
  }
  return found.front();
}

Split read_split(const fs::path& folder, const std::string& split, std::vector<fs::path>& files) {
  const std::string images = find_file(folder, split, "images").string();
  const std::string labels = find_file(folder, split, "labels").string();
  files.insert(files.end(), {images, labels});
  const Tensor x = read_idx(images);
  const Tensor y = read_idx(labels);
  if (x.dim() < 2) throw InputError("{} holds labels, not images: check the file names", images);
  if (y.dim() != 1 || y.is_floating_point()) {
    throw InputError("{} is not a list of whole-number labels: check the file names", labels);
  }
  if (x.size(0) != y.size(0)) {
    throw InputError("{} has {} images but {} has {} labels: use files of one dataset", images,
                     x.size(0), labels, y.size(0));
  }
  // An image gets its one channel, as in torchvision.
  Split result{
      .inputs = {{.name = "x", .origin = images, .values = x.dim() == 3 ? x.unsqueeze(1) : x}},
      .targets = {{.name = "y", .origin = labels, .values = y.to(at::kLong)}}};
  result.inputs.front().measure();
  Array& classes = result.targets.front();
  classes.measure();
  for (const double extreme : {classes.extent.low, classes.extent.high}) {
    if (extreme < 0 || extreme >= most_classes) {
      throw InputError("{} holds the label {}: number the classes from 0, below {}", labels,
                       extreme, most_classes);
    }
  }
  return result;
}

}  // namespace

Tensor read_idx(const fs::path& path) {
  GzipFile file(path);
  std::string start(IdxHeader::prefix_bytes, '\0');
  file.read(start.data(), start.size());
  start.resize(idx_header_size(start, path.string()));
  file.read(&start[IdxHeader::prefix_bytes], start.size() - IdxHeader::prefix_bytes);
  const IdxHeader header = parse_idx_header(start, path.string());
  const double bytes = header.data_bytes();

  // A damaged header must not decide how much is allocated: measure what a huge claim rests on.
  if (bytes > 0x1p30 && GzipFile(path).skip_rest() < static_cast<double>(start.size()) + bytes) {
    throw InputError("{} is cut short: its header promises {} values; fetch it again",
                     path.string(), fmt::join(header.shape, " x "));
  }
  Tensor array = at::empty(header.shape, scalar_type_of(header.kind, header.item_bytes));
  file.read(array.data_ptr(), array.nbytes());
  if (const double extra = file.skip_rest(); extra > 0) {
    throw InputError("{} has {} bytes more than its header says: fetch it again", path.string(),
                     extra);
  }
  from_big_endian(array);
  return array;
}

Dataset read_idx_folder(const fs::path& folder) {
  Dataset data{.holds_images = true};
  data.train = read_split(folder, "train", data.files);
  data.test = read_split(folder, "t10k", data.files);
  const Array& train = data.train.inputs.front();
  Array& test = data.test.inputs.front();
  if (train.width() != test.width()) {
    throw InputError(
        "in {}, training images have {} values and test images {}: use files of one dataset",
        folder.string(), train.width(), test.width());
  }
  if (train.values.scalar_type() != test.values.scalar_type()) {
    throw InputError("in {}, training and test images differ in type: store both the same way",
                     folder.string());
  }
  if (train.shape().size() == 1) test.values = test.values.flatten(1);
  data.hash = hash_tensors({train.values.flatten(1), data.train.targets.front().values,
                            test.values.flatten(1), data.test.targets.front().values});
  return data;
}

}  // namespace parasol
