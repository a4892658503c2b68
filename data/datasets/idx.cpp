#include "data/datasets/idx.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory>
#include <optional>
#include <regex>
#include <vector>

#include <ATen/ops/empty.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t most_classes = 100'000;

/// zlib passes a file that is not gzipped straight through.
class Unpacker {
 public:
  explicit Unpacker(const fs::path& path)
      : path_(path.string()), file_(gzopen(path.c_str(), "rb"), &gzclose) {
    if (!file_) throw InputError("cannot read {}: {}", path_, std::strerror(errno));
  }

  /// Fewer than `count` bytes only at the end of the file.
  std::size_t read_some(void* out, std::size_t count) {
    const std::size_t got = gzfread(out, 1, count, file_.get());
    int status = Z_OK;
    gzerror(file_.get(), &status);
    if (status == Z_ERRNO) throw InputError("cannot read {}: {}", path_, std::strerror(errno));
    if (status != Z_OK) {
      throw InputError("{} is {} gzip data: fetch it again", path_,
                       status == Z_BUF_ERROR ? "cut short inside its" : "damaged");
    }
    return got;
  }

  void read(void* out, std::size_t count) {
    if (read_some(out, count) < count) {
      throw InputError("{} is cut short: it ends before its header says; fetch it again", path_);
    }
  }

  /// Counts what is left, which also makes zlib verify the checksum.
  double skip_rest() {
    std::vector<char> sink(std::size_t{1} << 16U);
    double total = 0;
    while (const auto got = read_some(sink.data(), sink.size())) total += static_cast<double>(got);
    return total;
  }

 private:
  std::string path_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
};

std::optional<at::ScalarType> element_type(std::uint8_t code) {
  switch (code) {
    case 0x08:
      return at::kByte;
    case 0x09:
      return at::kChar;
    case 0x0B:
      return at::kShort;
    case 0x0C:
      return at::kInt;
    case 0x0D:
      return at::kFloat;
    case 0x0E:
      return at::kDouble;
    default:
      return std::nullopt;
  }
}

void from_big_endian(Tensor& array) {
  const std::size_t width = array.itemsize();
  if (width == 1 || std::endian::native == std::endian::big) return;
  auto* bytes = static_cast<char*>(array.data_ptr());
  for (std::size_t at = 0; at < array.nbytes(); at += width) {
    std::reverse(bytes + at, bytes + at + width);
  }
}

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

Split read_split(const fs::path& folder, const std::string& split) {
  const std::string images = find_file(folder, split, "images").string();
  const std::string labels = find_file(folder, split, "labels").string();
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
  if (x.is_floating_point() && !x.to(at::kFloat).isfinite().all().item<bool>()) {
    throw InputError("{} holds NaN or infinity: replace those values", images);
  }
  Split result{.inputs = x.flatten(1), .labels = y.to(at::kLong)};
  for (const auto extreme :
       {result.labels.min().item<std::int64_t>(), result.labels.max().item<std::int64_t>()}) {
    if (extreme < 0 || extreme >= most_classes) {
      throw InputError("{} holds the label {}: number the classes from 0, below {}", labels,
                       extreme, most_classes);
    }
  }
  return result;
}

}  // namespace

Tensor read_idx(const fs::path& path) {
  Unpacker file(path);
  std::array<std::uint8_t, 4> magic{};
  file.read(magic.data(), magic.size());
  const auto type = element_type(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || !type || magic[3] == 0 || magic[3] > 8) {
    throw InputError("{} is not an IDX file (wrong magic number): fetch it again", path.string());
  }
  std::vector<std::int64_t> shape(magic[3]);
  auto bytes = static_cast<double>(c10::elementSize(*type));
  for (auto& extent : shape) {
    std::array<std::uint8_t, 4> digits{};
    file.read(digits.data(), digits.size());
    for (const std::uint8_t digit : digits) extent = extent * 256 + digit;
    bytes *= static_cast<double>(extent);
  }
  if (bytes == 0) throw InputError("{} holds no examples: use another file", path.string());

  // A damaged header must not decide how much is allocated: measure what a huge claim rests on.
  const double header = 4.0 + 4.0 * magic[3];
  if (bytes > 0x1p30 && Unpacker(path).skip_rest() < header + bytes) {
    throw InputError("{} is cut short: its header promises {} values; fetch it again",
                     path.string(), fmt::join(shape, " x "));
  }
  Tensor array = at::empty(shape, *type);
  file.read(array.data_ptr(), array.nbytes());
  if (const double extra = file.skip_rest(); extra > 0) {
    throw InputError("{} has {} bytes more than its header says: fetch it again", path.string(),
                     extra);
  }
  from_big_endian(array);
  return array;
}

Dataset read_idx_folder(const fs::path& folder) {
  Dataset data{.train = read_split(folder, "train"), .test = read_split(folder, "t10k")};
  if (data.train.features() != data.test.features()) {
    throw InputError(
        "in {}, training images have {} values and test images {}: use files of one dataset",
        folder.string(), data.train.features(), data.test.features());
  }
  if (data.train.inputs.scalar_type() != data.test.inputs.scalar_type()) {
    throw InputError("in {}, training and test images differ in type: store both the same way",
                     folder.string());
  }
  data.classes = 1 + std::max(data.train.labels.max().item<std::int64_t>(),
                              data.test.labels.max().item<std::int64_t>());
  return data;
}

}  // namespace parasol
