#include "optimizers/input_error.hpp"
#include "optimizers/settings/setting.hpp"
#include "optimizers/settings/spelling.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("A setting reads the ways in which people write its kind") {
  CHECK(Setting::integer("n", "").parse("1e6") == Value(std::int64_t{1'000'000}));
  CHECK(Setting::integer("n", "").parse(" +7 ") == Value(std::int64_t{7}));
  CHECK(Setting::real("x", "").parse("-.5") == Value(-0.5));
  CHECK(Setting::reals("x", "").parse("-3, -2") == Value(std::vector{-3.0, -2.0}));
  CHECK(Setting::flag("f", "").parse("True") == Value(true));
  CHECK(Setting::text("t", "").one_of({"adam"}).parse("Adam") == Value("adam"));
}

TEST_CASE("A setting refuses what it would have to guess at") {
  const auto count = Setting::integer("n", "").at_least(1).at_most(10);
  for (const char* text : {"", "0", "11", "1.5", "2x", "0x2", "1,000", "nan", "1e99", "+-2"}) {
    CAPTURE(text);
    CHECK_THAT(error_of<InputError>([&] { count.parse(text); }),
               contains("give a whole number >= 1 and <= 10"));
  }
  const auto share = Setting::real("x", "").above(0).below(1);
  for (const char* text : {"0", "1", "inf", "nan", "0,5", "1e999"}) {
    CAPTURE(text);
    CHECK_THROWS_AS(share.parse(text), InputError);
  }
  CHECK_THROWS_AS(Setting::real("x", "").parse("+-2"), InputError);
  CHECK_THROWS_AS(Setting::reals("x", "").parse("1,,2"), InputError);
}

TEST_CASE("A number survives being written and read") {
  check_property(200, [](double number) {
    RC_ASSERT(parse_real(to_text(number)).value_or(std::nan("")) == number);
  });
}

TEST_CASE("The nearest spelling forgives slips and missing parts") {
  const std::vector<std::string> names{"workers", "window", "rule.gamma", "batch-size", "lr"};
  CHECK(nearest_spelling("wrokers", names) == "workers");
  CHECK(nearest_spelling("WINDOW", names) == "window");
  CHECK(nearest_spelling("gamma", names) == "rule.gamma");
  CHECK(nearest_spelling("rule.lr", names) == "lr");
  CHECK(nearest_spelling("optimizer.window", names) == "window");
  CHECK(nearest_spelling("batch_size", names) == "batch-size");
}

}  // namespace parasol::testing
