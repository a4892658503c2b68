#include "data/readers/cifar_records.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  const CifarLayout layout = bytes.size() % 2 == 0 ? cifar10 : cifar100;
  // Whole records are too long to be found by chance, so half of the inputs are stretched to them.
  std::string file;
  for (const char label : bytes.substr(0, 8)) file.append(layout.record_bytes(), label);
  if (bytes.size() % 4 < 2) file += bytes;
  const auto labels = cifar_labels(file, layout, "input");
  require(std::ssize(labels) * layout.record_bytes() == std::ssize(file));
  for (const std::int64_t label : labels) require(label >= 0 && label < layout.classes);
}
