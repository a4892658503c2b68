#pragma once

// Catch2 (2 or 3) and RapidCheck, in the one order that is safe beside libtorch.

#include <sstream>
#include <string>

#include <ATen/core/Tensor.h>
#include <c10/util/Logging.h>
#include <fmt/ranges.h>
#include <rapidcheck.h>

// libtorch defines a CHECK of its own. Its header is now behind its guard, and cannot do so again.
#undef CHECK

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
#else
#include <catch2/catch.hpp>
#endif

namespace parasol::testing {

/// Fails unless the property holds on that many cases, which are the same in every run.
template <class Property>
void check_property(int cases, Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 2017;
  parameters.maxSuccess = cases;
  parameters.disableShrinking = true;
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata(), parameters);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  INFO(message.str());
  CHECK(result.template is<rc::detail::SuccessResult>());
}

/// Inside a property: from `low` to `high`, both included, evenly from the first case on.
inline int any_between(int low, int high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

/// The text of the Error that `work` throws, or "no error".
template <class Error, class Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline auto contains(const std::string& part) {
  return Catch::Matchers::Predicate<std::string>(
      [part](const std::string& text) { return text.find(part) != std::string::npos; },
      "contains " + part);
}

}  // namespace parasol::testing
