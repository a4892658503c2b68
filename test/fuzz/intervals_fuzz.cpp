#include "experiments/config/intervals.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  constexpr int workers = 4;
  const std::vector<std::string> names{"pause", "join", "crash"};
  const std::string& name = names[bytes.size() % names.size()];
  const Settings cluster({{name, std::string(bytes)}});
  for (const Interval& interval :
       (name == "pause" ? parse_pauses : parse_absences)(cluster, workers)) {
    require(interval.worker >= 0 && interval.worker < workers);
    require(interval.from >= 0 && interval.from < interval.until);
  }
}
