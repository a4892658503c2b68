#include "test/support/testing.hpp"

// Below the others on purpose: this is the order in which libtorch would replace CHECK.
#include <ATen/ATen.h>

TEST_CASE("CHECK is still Catch2's after libtorch's headers") {
#define PARASOL_TEXT(...) #__VA_ARGS__
#define PARASOL_EXPANDED(...) PARASOL_TEXT(__VA_ARGS__)
  REQUIRE_THAT(PARASOL_EXPANDED(CHECK(true)), parasol::testing::contains("Catch::"));
}
