#include <ATen/ops/tensor.h>

#include "optimizers/compression/catalogue.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {
namespace {

const RandomStream draws(0, 0, Purpose::compression);

std::unique_ptr<Compressor> make(const std::string& name, Settings::Map changes = {}) {
  const CompressorInfo& info = compressor(name);
  return info.make(Settings::defaults(info.settings, std::move(changes)));
}

}  // namespace

TEST_CASE("What a compressor sends is closer to its input than nothing is, at any size") {
  const std::string name = GENERATE("top-k", "int8", "bf16", "qsgd");
  CAPTURE(name);
  check_property(60, [&] {
    std::vector<double> numbers(static_cast<std::size_t>(any_between(1, 70)));
    const double scale = std::pow(10.0, any_between(-15, 15));
    // Few values, so that there are ties and zeros.
    for (double& number : numbers) number = any_between(-3, 3) * scale;
    const Tensor values = at::tensor(numbers).to(any_between(0, 1) == 0 ? at::kFloat : at::kDouble);
    const auto codec = make(name, {{"fraction", any_between(1, 100) / 100.0},
                                   {"block", std::int64_t{any_between(1, 80)}},
                                   {"levels", std::int64_t{any_between(10, 32767)}}});
    const Tensor before = values.clone();
    const Tensor sent = codec->unpack(codec->pack(values, draws), values);
    RC_ASSERT(values.equal(before));
    RC_ASSERT(sent.scalar_type() == values.scalar_type());
    const auto size = values.norm().item<double>();
    const auto error = sent.sub(values).norm().item<double>();
    RC_ASSERT(error <= 0.9999 * size);
  });
}

TEST_CASE("Top-k breaks ties by position") {
  const Tensor values = at::tensor({1.0, -2.0, 2.0, 3.0, 2.0});
  const auto codec = make("top-k", {{"fraction", 0.6}});
  CHECK(codec->unpack(codec->pack(values, draws), values)
            .equal(at::tensor({0.0, -2.0, 2.0, 3.0, 0.0})));
}

TEST_CASE("Bytes that no compressor can have packed are refused") {
  const std::string name = GENERATE("top-k", "int8", "bf16", "qsgd");
  CAPTURE(name);
  const Tensor values = at::tensor({1.0, -2.0, 2.0});
  const auto codec = make(name);
  const Tensor bytes = codec->pack(values, draws);
  CHECK_THROWS_AS(codec->unpack(bytes.slice(0, 1), values), std::invalid_argument);
  CHECK_THROWS_AS(codec->unpack(values, values), std::invalid_argument);
  // Any two bytes are a bfloat16.
  if (name != "bf16")
    CHECK_THROWS_AS(codec->unpack(bytes.fill_(255), values), std::invalid_argument);
}

}  // namespace parasol::testing
