#include "data/readers/cifar_records.hpp"

#include "optimizers/input_error.hpp"

namespace parasol {

std::vector<std::int64_t> cifar_labels(std::string_view bytes, CifarLayout layout,
                                       const std::string& source) {
  const auto record = static_cast<std::size_t>(layout.record_bytes());
  if (bytes.empty() || bytes.size() % record != 0) {
    throw InputError("{} is cut short in row {}, since a record has {} bytes: fetch it again",
                     source, bytes.size() / record, record);
  }
  std::vector<std::int64_t> labels;
  for (auto at = static_cast<std::size_t>(layout.label_bytes - 1); at < bytes.size();
       at += record) {
    labels.push_back(static_cast<std::uint8_t>(bytes[at]));
    if (labels.back() >= layout.classes) {
      throw InputError("{} has the label {} in row {}, and CIFAR-{} ends at {}: fetch it again",
                       source, labels.back(), at / record, layout.classes, layout.classes - 1);
    }
  }
  return labels;
}

}  // namespace parasol
