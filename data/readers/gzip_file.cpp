#include "data/readers/gzip_file.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

constexpr std::size_t unpacked_at_once = std::size_t{1} << 16U;

}  // namespace

GzipFile::GzipFile(const std::filesystem::path& path)
    : path_(path.string()), file_(gzopen(path.c_str(), "rb"), &gzclose) {
  if (!file_) throw InputError("cannot read {}: {}", path_, std::strerror(errno));
}

std::size_t GzipFile::read_some(void* out, std::size_t count) {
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

void GzipFile::read(void* out, std::size_t count) {
  if (read_some(out, count) < count) {
    throw InputError("{} is cut short: it ends before its header says; fetch it again", path_);
  }
}

double GzipFile::skip_rest() {
  std::vector<char> sink(unpacked_at_once);
  double total = 0;
  while (const auto got = read_some(sink.data(), sink.size())) total += static_cast<double>(got);
  return total;
}

std::string first_unpacked_bytes(const std::filesystem::path& path, std::size_t most) {
  GzipFile file(path);
  std::string bytes;
  std::vector<char> piece(unpacked_at_once);
  while (const auto got = file.read_some(piece.data(), std::min(piece.size(), most - bytes.size())))
    bytes.append(piece.data(), got);
  return bytes;
}

}  // namespace parasol
