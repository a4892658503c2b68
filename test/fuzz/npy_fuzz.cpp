#include "data/readers/npy.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  // Blind changes seldom keep the length that a header states.
  const std::string framed = std::string("\x93NUMPY\1") + '\0' +
                             static_cast<char>(bytes.size() % 256) +
                             static_cast<char>(bytes.size() / 256) + std::string(bytes);
  const NpyHeader header = parse_npy_header(bytes.starts_with('{') ? framed : bytes, "input");
  require(header.data_bytes() >= 0 && header.shape.size() <= most_dimensions);
  const NpyHeader again = parse_npy_header(write_npy_header(header), "output");
  require(again.shape == header.shape && again.data_bytes() == header.data_bytes() &&
          again.kind == header.kind && again.big_endian == header.big_endian &&
          again.fortran_order == header.fortran_order);
}
