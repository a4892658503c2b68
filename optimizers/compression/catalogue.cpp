#include "optimizers/compression/catalogue.hpp"

#include <algorithm>
#include <stdexcept>

namespace parasol {

const std::vector<CompressorInfo>& compressors() {
  static const auto all = [] {
    std::vector<CompressorInfo> list{{.name = "none", .settings = {}}};
    for (CompressorInfo info : {top_k_info(), qsgd_info(), int8_info(), bf16_info()}) {
      const std::string help = "add what was lost to the next commit";
      info.settings.push_back(
          info.unbiased ? Setting::flag("feedback", help)
                        : Setting::flag("feedback", help + "; by default true").by_default(true));
      list.push_back(std::move(info));
    }
    return list;
  }();
  return all;
}

const CompressorInfo& compressor(std::string_view name) {
  const auto found = std::ranges::find(compressors(), name, &CompressorInfo::name);
  if (found == compressors().end()) {
    throw std::out_of_range("no compression is called " + std::string(name));
  }
  return *found;
}

}  // namespace parasol
