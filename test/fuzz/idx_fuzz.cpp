#include "data/readers/idx_header.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  const IdxHeader header = parse_idx_header(bytes, "input");
  require(header.data_bytes() > 0 &&
          idx_header_size(bytes, "input") == 4 + 4 * header.shape.size());
}
