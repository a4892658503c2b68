#include "actors/checkpoint/checkpoint.hpp"

#include <algorithm>

#include "data/files/checkpoint_file.hpp"
#include "optimizers/input_error.hpp"
#include "test/support/runs.hpp"
#include "test/support/testing.hpp"

namespace parasol::testing {

TEST_CASE("A checkpoint with state that this version would drop is refused") {
  const Scratch scratch;
  train({{"problem", "beale"}, {"max-commits", "9"}, {"keep-checkpoint", "true"}},
        scratch / "run.h5");
  const auto path = checkpoint_path(scratch / "run.h5");
  CHECK(load_checkpoint(path).server.progress.commits == 9);

  // Renamed, a field is one that nothing reads.
  const std::string field = GENERATE("latest_evaluation", "moments", "served_version");
  CheckpointContents contents = read_checkpoint_file(path);
  const auto found = std::ranges::search(contents.state, field);
  REQUIRE(!found.empty());
  found.front() = 'X';
  write_checkpoint_file(path, contents);
  CHECK_THAT(error_of<InputError>([&] { load_checkpoint(path); }), contains("use a newer one"));
}

}  // namespace parasol::testing
