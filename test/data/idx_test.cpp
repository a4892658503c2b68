#include "data/readers/idx.hpp"

#include <zlib.h>

#include "optimizers/input_error.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

void write_gzip(const std::filesystem::path& path, const std::string& bytes) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
}

}  // namespace

TEST_CASE("IDX elements are big-endian and gzip makes no difference") {
  const Scratch scratch;
  const std::string bytes = idx_bytes(0x0B, {2, 1}, {'\x01', '\x02', '\xFF', '\xFE'});
  write_file(scratch / "plain", bytes);
  write_gzip(scratch / "packed", bytes);
  for (const char* name : {"plain", "packed"}) {
    const Tensor array = read_idx(scratch / name);
    CHECK(array.sizes().vec() == std::vector<std::int64_t>{2, 1});
    CHECK(array[0][0].item<int>() == 258);
    CHECK(array[1][0].item<int>() == -2);
  }
}

TEST_CASE("An IDX file that is cut anywhere is refused") {
  const Scratch scratch;
  const std::string plain = idx_bytes(8, {3, 2, 2}, "abcdefghijkl");
  write_gzip(scratch / "packed", plain);
  for (const std::string& whole : {plain, read_file(scratch / "packed")}) {
    for (std::size_t size = 0; size < whole.size(); ++size) {
      CAPTURE(size, whole.size());
      write_file(scratch / "cut", whole.substr(0, size));
      CHECK_THROWS_AS(read_idx(scratch / "cut"), InputError);
    }
  }
}

TEST_CASE("A wrong IDX file is refused with its cause") {
  const Scratch scratch;
  const auto refusal = [&](const std::string& bytes) {
    write_file(scratch / "file", bytes);
    return error_of<InputError>([&] { read_idx(scratch / "file"); });
  };
  CHECK_THAT(refusal("<html>Not found</html>"), contains("not an IDX file"));
  CHECK_THAT(refusal(idx_bytes(8, {2}, "abc")), contains("1 bytes more"));
  CHECK_THAT(refusal(idx_bytes(8, {0, 28}, "")), contains("no examples"));
  CHECK_THAT(refusal(idx_bytes(8, {-1, -1, -1}, "abc")), contains("cut short"));

  write_gzip(scratch / "packed", idx_bytes(8, {3}, "abc"));
  std::string packed = read_file(scratch / "packed");
  ++packed[packed.size() - 6];
  CHECK_THAT(refusal(packed), contains("damaged"));
}

TEST_CASE("A folder's files must belong together") {
  const Scratch scratch;
  const auto refusal = [&](const std::string& name, const std::string& bytes) {
    const std::filesystem::path folder = scratch.dataset(3);
    write_file(folder / name, bytes);
    return error_of<InputError>([&] { read_idx_folder(folder); });
  };
  CHECK_THAT(refusal("train-labels-idx1-ubyte", idx_bytes(8, {2}, "ab")), contains("has 2 labels"));
  CHECK_THAT(refusal("train-images-idx3-ubyte", idx_bytes(8, {3}, "abc")), contains("not images"));
  CHECK_THAT(refusal("t10k-images-idx3-ubyte", idx_bytes(8, {3, 1}, "abc")),
             contains("16 values and test images 1"));
  CHECK_THAT(refusal("train-labels-idx1-ubyte", idx_bytes(9, {3}, "a\xFF!")), contains("label -1"));
  CHECK_THAT(refusal("other-train-images-idx3-ubyte", ""), contains("has both"));
}

}  // namespace parasol::testing
