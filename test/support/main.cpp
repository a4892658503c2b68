#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "optimizers/runtime/maths_thread.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): ending the process is the right answer here.
int main(int argc, char** argv) {
  parasol::prepare_maths_thread();
  return Catch::Session().run(argc, argv);
}
