#include "optimizers/compression/catalogue.hpp"

#include <algorithm>
#include <stdexcept>

namespace parasol {

namespace {

CompressorInfo with_feedback(CompressorInfo info) {
  const std::string help = "add what was lost to the next commit";
  info.settings.push_back(
      info.unbiased ? Setting::flag("feedback", help)
                    : Setting::flag("feedback", help + "; by default true").by_default(true));
  info.settings.push_back(
      Setting::real("decay", "factor on what was lost, at each commit; by default 1")
          .above(0)
          .at_most(1));
  return info;
}

std::deque<CompressorInfo>& catalogue() {
  // Never destroyed, since some may be Python's.
  static auto& all = *new std::deque<CompressorInfo>{
      {.name = "none", .settings = {}}, with_feedback(top_k_info()), with_feedback(rand_k_info()),
      with_feedback(qsgd_info()),       with_feedback(bins_info()),  with_feedback(int8_info()),
      with_feedback(bf16_info())};
  return all;
}

}  // namespace

const std::deque<CompressorInfo>& compressors() { return catalogue(); }

void add_compressor(CompressorInfo info) { catalogue().push_back(with_feedback(std::move(info))); }

const CompressorInfo& compressor(std::string_view name) {
  const auto found = std::ranges::find(compressors(), name, &CompressorInfo::name);
  if (found == compressors().end()) {
    throw std::out_of_range("no compression is called " + std::string(name));
  }
  return *found;
}

}  // namespace parasol
