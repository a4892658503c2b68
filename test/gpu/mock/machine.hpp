#pragma once

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace parasol::mock {

struct MockGpu {
  /// Its place in the machine, whatever is visible.
  int slot = 0;
  double total = 0;
  double others = 0;
  int active = 0;
  int capability = 0;
};

/// As CUDA numbers them: CUDA_VISIBLE_DEVICES chooses and orders, up to its first bad entry.
inline std::vector<MockGpu> visible_gpus() {
  std::vector<MockGpu> all;
  const char* described = std::getenv("MOCK_GPUS");
  std::istringstream text(described != nullptr ? described : "");
  char colon = 0;
  for (MockGpu gpu;
       text >> gpu.total >> colon >> gpu.others >> colon >> gpu.active >> colon >> gpu.capability;
       ++gpu.slot) {
    all.push_back(gpu);
    all.back().total *= 1e6;
    all.back().others *= 1e6;
  }
  const char* chosen = std::getenv("CUDA_VISIBLE_DEVICES");
  if (chosen == nullptr) return all;
  std::vector<MockGpu> visible;
  std::istringstream slots(chosen);
  for (std::size_t slot = 0; slots >> slot && slot < all.size(); slots >> colon) {
    visible.push_back(all[slot]);
  }
  return visible;
}

}  // namespace parasol::mock
