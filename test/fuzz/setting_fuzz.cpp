#include "optimizers/settings/setting.hpp"
#include "test/fuzz/fuzzing.hpp"

void parasol::fuzzing::parse(std::string_view bytes) {
  static const std::vector<Setting> kinds{Setting::flag("s", ""), Setting::integer("s", ""),
                                          Setting::real("s", ""), Setting::reals("s", ""),
                                          Setting::text("s", "").one_of({"one", "other"})};
  const Setting& setting = kinds[bytes.size() % kinds.size()];
  const Value value = setting.parse(bytes);
  require(setting.parse(to_text(value)) == value);
}
