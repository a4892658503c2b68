#include "optimizers/random.hpp"

#include <array>
#include <set>

#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("A keyed permutation hits every index once") {
  check_property(60, [](int seed) {
    const int size = any_between(1, 3000);
    const RandomStream random(seed, 0, Purpose::shuffle);
    std::set<std::int64_t> hit;
    for (int index = 0; index < size; ++index) hit.insert(random.permuted(index, size));
    RC_ASSERT(std::ssize(hit) == size);
    RC_ASSERT(*hit.begin() == 0);
    RC_ASSERT(*hit.rbegin() == size - 1);
  });
}

TEST_CASE("A permutation puts any pair of examples first equally often") {
  constexpr int size = 7;
  constexpr int draws = 42'000;
  std::map<std::pair<std::int64_t, std::int64_t>, int> counts;
  for (int epoch = 0; epoch < draws; ++epoch) {
    const auto random = RandomStream(1, 0, Purpose::shuffle).branch(epoch);
    ++counts[{random.permuted(0, size), random.permuted(1, size)}];
  }
  REQUIRE(counts.size() == 42);
  double chi_square = 0;
  for (const auto& [pair, count] : counts) chi_square += (count - 1000.0) * (count - 1000.0) / 1000;
  // The 99.9% point for 41 degrees of freedom.
  CHECK(chi_square < 74.7);
}

TEST_CASE("Normal draws have the normal's moments, and streams are unrelated") {
  constexpr int draws = 200'000;
  const RandomStream stream(1, 0, Purpose::gradient_noise);
  const std::array others{RandomStream(2, 0, Purpose::gradient_noise),
                          RandomStream(1, 1, Purpose::gradient_noise),
                          RandomStream(0, 1, Purpose::gradient_noise),
                          RandomStream(1, 0, Purpose::jitter), stream.branch(0)};
  std::array<double, 5> moments{};
  std::array<double, others.size()> correlations{};
  for (int i = 0; i < draws; ++i) {
    const double z = stream.normal(i);
    for (std::size_t k = 1; k < moments.size(); ++k) moments[k] += std::pow(z, k) / draws;
    for (std::size_t k = 0; k < others.size(); ++k)
      correlations[k] += z * others[k].normal(i) / draws;
  }
  CHECK(moments[1] == Approx(0).margin(0.01));
  CHECK(moments[2] == Approx(1).margin(0.015));
  CHECK(moments[4] == Approx(3).margin(0.1));
  for (const double correlation : correlations) CHECK(correlation == Approx(0).margin(0.01));
}

}  // namespace parasol::testing
