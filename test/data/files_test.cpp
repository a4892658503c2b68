#include <map>

#include <ATen/ops/arange.h>

#include "data/files/checkpoint_file.hpp"
#include "data/readers/text_file.hpp"
#include "optimizers/input_error.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("A checkpoint comes back whole, or not at all") {
  const Scratch scratch;
  const auto path = scratch / "checkpoint";
  const Tensor strided = at::arange(6, at::kLong).view({2, 3}).t();
  write_checkpoint_file(path,
                        {.state = {1, 2, 3}, .tensors = {strided, at::arange(2, at::kFloat)}});
  const auto contents = read_checkpoint_file(path);
  CHECK(contents.state == std::vector<std::uint8_t>{1, 2, 3});
  CHECK(contents.tensors.at(0).equal(strided));
  CHECK(contents.tensors.at(1).scalar_type() == at::kFloat);

  const std::string whole = read_file(path);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] = static_cast<char>(flipped[at] ^ 0x40);
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      write_file(path, damaged);
      CHECK_THAT(error_of<InputError>([&] { read_checkpoint_file(path); }), contains("damaged"));
    }
  }
}

TEST_CASE("An abandoned replacement leaves the old file and nothing else") {
  const Scratch scratch;
  write_file(scratch / "file", "old");
  AtomicFile(scratch / "file").write("new", 3);
  CHECK(read_file(scratch / "file") == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch / ""), {}) == 1);
}

TEST_CASE("Text is UTF-8 unless its encoding is named") {
  using namespace std::string_literals;
  const Scratch scratch;
  const std::map<std::string, std::string> encodings{{"\xC3\xA9\nb", ""},
                                                     {"\xEF\xBB\xBF\xC3\xA9\r\nb", ""},
                                                     {"\xE9\rb", "windows-1252"},
                                                     {"\xFF\xFE\xE9\0\r\0\n\0b\0"s, "utf-16"},
                                                     {"\xFE\xFF\0\xE9\0\n\0b"s, "utf-16"}};
  for (const auto& [bytes, encoding] : encodings) {
    write_file(scratch / "text", bytes);
    CHECK(read_text_file(scratch / "text", 100, encoding) == "\xC3\xA9\nb");
    if (encoding.empty()) continue;
    CHECK_THAT(error_of<InputError>([&] { read_text_file(scratch / "text", 100); }),
               contains("line 1 is not text in UTF-8"));
  }
  CHECK_THROWS_AS(read_text_file("/dev/zero", 100), InputError);
  CHECK_THROWS_AS(read_text_file(scratch / "", 100), InputError);
}

}  // namespace parasol::testing
