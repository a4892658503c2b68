#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "optimizers/runtime/maths_thread.hpp"

int main(int argc, char** argv) {
  parasol::prepare_maths_thread();
  return Catch::Session().run(argc, argv);
}
