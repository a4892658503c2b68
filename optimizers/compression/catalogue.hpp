#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "optimizers/compression/compressor.hpp"
#include "optimizers/settings/setting.hpp"

namespace parasol {

struct CompressorInfo {
  std::string name;
  /// Its own, and `feedback`.
  std::vector<Setting> settings;
  /// Unset for `none`.
  std::function<std::unique_ptr<Compressor>(const Settings&)> make{};
  /// Right on average, so that it needs no feedback.
  bool unbiased = false;
  /// Of the code of one that is not built in.
  std::string fingerprint{};
};

/// The first is `none`.
const std::deque<CompressorInfo>& compressors();

/// Before any run. It gets the settings of error feedback.
void add_compressor(CompressorInfo info);

/// Throws std::out_of_range for an unknown name.
const CompressorInfo& compressor(std::string_view name);

CompressorInfo top_k_info();
CompressorInfo rand_k_info();
CompressorInfo bins_info();
CompressorInfo qsgd_info();
CompressorInfo int8_info();
CompressorInfo bf16_info();

}  // namespace parasol
