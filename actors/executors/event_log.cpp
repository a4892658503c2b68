#include "actors/executors/event_log.hpp"

#include <algorithm>

#include "optimizers/input_error.hpp"

namespace parasol {

EventLog read_event_log(const RunReader& run, int workers, double length, std::int64_t log_every) {
  const auto damaged = [&](std::string_view what) {
    return InputError("{} is damaged or was edited ({}): use the original file",
                      run.path().string(), what);
  };
  const auto order = run.columns("order", {"kind", "worker", "time", "hash"});
  const auto extensions = run.columns("extensions", {"before", "after"});
  const auto causes = run.has("order/cause")
                          ? run.columns("order", {"kind", "cause"})[1]
                          : std::vector<double>(order[0].size(), PeerEvent::by_job);

  EventLog log;
  log.lengths = extensions[1];
  log.lengths.insert(log.lengths.begin(), extensions[0].empty() ? length : extensions[0].front());

  std::vector<double> committers;
  std::int64_t commits = 0;
  for (std::size_t row = 0; row < order[0].size(); ++row) {
    const double kind = order[0][row];
    const double worker = order[1][row];
    const bool names_worker =
        (kind >= static_cast<int>(Input::pull) && kind <= static_cast<int>(Input::away)) ||
        kind == static_cast<int>(Input::message);
    const bool known_kind = kind >= 0 && kind <= static_cast<int>(Input::due);
    const bool known_worker = kind == static_cast<int>(Input::due) ? worker >= 0
                              : names_worker                       ? worker >= 0 && worker < workers
                                                                   : worker == -1;
    if (!known_kind || !known_worker || (kind == 0) != (row == 0)) {
      throw damaged(fmt::format("row {} of order/ is impossible", row));
    }
    log.entries.push_back({.kind = static_cast<Input>(kind),
                           .worker = static_cast<int>(worker),
                           .time = order[2][row],
                           .hash = static_cast<std::uint32_t>(order[3][row]),
                           .cause = static_cast<int>(causes[row])});
    if (log.entries.back().kind == Input::commit && commits++ % log_every == 0) {
      committers.push_back(worker);
    }
  }
  if (log.entries.empty()) {
    throw InputError("{} was stopped before it logged anything: resume it instead",
                     run.path().string());
  }
  const auto logged = run.column("commits/worker");
  if (const auto differ = std::ranges::mismatch(committers, logged);
      differ.in1 != committers.end() || differ.in2 != logged.end()) {
    throw damaged(fmt::format("commits/ and order/ disagree from row {} of commits/",
                              differ.in1 - committers.begin()));
  }
  if (std::ranges::count(log.entries, Input::extend, &EventLog::Entry::kind) !=
      std::ssize(extensions[0])) {
    throw damaged("extensions/ and order/ disagree");
  }
  return log;
}

}  // namespace parasol
