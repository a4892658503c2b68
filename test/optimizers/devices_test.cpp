#include <ATen/Context.h>

#include "optimizers/devices/device_map.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("A run on GPUs has no TF32 and no cuDNN attention, and then gives the host its own") {
  using enum at::Float32Precision;
  constexpr auto cuda = at::Float32Backend::CUDA;
  at::Context& libtorch = at::globalContext();
  const auto precisions = [&] {
    return std::array{libtorch.float32Precision(cuda, at::Float32Op::MATMUL),
                      libtorch.float32Precision(cuda, at::Float32Op::CONV),
                      libtorch.float32Precision(cuda, at::Float32Op::RNN)};
  };
  libtorch.setAllowTF32CuBLAS(true);
  libtorch.setFloat32Precision(cuda, at::Float32Op::RNN, IEEE);
  {
    const DeviceScope scope(/*deterministic=*/true);
    CHECK(precisions() == std::array{IEEE, IEEE, IEEE});
    CHECK_FALSE(libtorch.userEnabledCuDNNSDP());
  }
  CHECK(precisions() == std::array{TF32, TF32, IEEE});
  CHECK(libtorch.userEnabledCuDNNSDP());
  libtorch.setAllowTF32CuBLAS(false);
  libtorch.setAllowTF32CuDNN(true);
}

}  // namespace parasol::testing
