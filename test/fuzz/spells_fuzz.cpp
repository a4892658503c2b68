#include "experiments/config/spells.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  constexpr int workers = 4;
  const std::vector<std::string> names{"pause", "join", "crash"};
  const std::string& name = names[bytes.size() % names.size()];
  const Settings cluster({{name, std::string(bytes)}});
  for (const Spell& spell : (name == "pause" ? parse_pauses : parse_absences)(cluster, workers)) {
    require(spell.worker >= 0 && spell.worker < workers);
    require(spell.from >= 0 && spell.from < spell.until);
  }
}
