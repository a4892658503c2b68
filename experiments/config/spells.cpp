#include "experiments/config/spells.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>

#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr double latest_seconds = 1e9;
constexpr double never = std::numeric_limits<double>::infinity();

std::optional<double> parse_time(std::string_view text) {
  const auto time = parse_real(text);
  return time && *time >= 0 && *time <= latest_seconds ? time : std::nullopt;
}

/// WORKER@FROM, which never ends, or WORKER@FROM..UNTIL.
std::optional<Spell> parse_spell(std::string_view text, int workers) {
  const auto parts = split(text, '@');
  if (parts.size() != 2) return std::nullopt;
  const std::string_view times = parts[1];
  const auto dots = times.find("..");
  const auto worker = parse_integer(parts[0]);
  const auto from = parse_time(times.substr(0, dots));
  const auto until = dots == std::string_view::npos ? never : parse_time(times.substr(dots + 2));
  if (!worker || *worker < 0 || *worker >= workers || !from || !until || *until <= *from ||
      times.find("...") != std::string_view::npos) {
    return std::nullopt;
  }
  return Spell{.worker = static_cast<int>(*worker), .from = *from, .until = *until};
}

template <class Accept>
std::vector<Spell> parse_list(const Settings& cluster, const char* name, int workers,
                              const char* form, Accept accept) {
  std::vector<Spell> spells;
  if (!cluster.has(name)) return spells;
  for (const auto& item : split(cluster.text(name), ',')) {
    const auto spell = parse_spell(item, workers);
    if (!spell || !accept(*spell)) {
      throw InputError("cluster.{} cannot be '{}': give {}, with a worker from 0 to {}", name, item,
                       form, workers - 1);
    }
    spells.push_back(*spell);
  }
  return spells;
}

std::vector<Spell> in_order(std::vector<Spell> spells, const char* names) {
  std::ranges::sort(spells, {},
                    [](const Spell& spell) { return std::tuple(spell.worker, spell.from); });
  const auto clash = std::ranges::adjacent_find(spells, [](const Spell& a, const Spell& b) {
    return a.worker == b.worker && b.from <= a.until;
  });
  if (clash != spells.end()) {
    throw InputError("in {}, worker {}'s spells overlap at {} s: leave a gap between them", names,
                     clash->worker, std::next(clash)->from);
  }
  return spells;
}

}  // namespace

std::vector<Spell> parse_pauses(const Settings& cluster, int workers) {
  return in_order(parse_list(cluster, "pause", workers, "WORKER@FROM..UNTIL in rising seconds",
                             [](const Spell& spell) { return spell.until != never; }),
                  "cluster.pause");
}

std::vector<Spell> parse_absences(const Settings& cluster, int workers) {
  auto spells = parse_list(cluster, "crash", workers,
                           "WORKER@TIME or WORKER@TIME..RETURN in rising seconds above 0",
                           [](const Spell& spell) { return spell.from > 0; });
  const auto is_moment = [](const Spell& spell) { return spell.until == never; };
  for (const Spell& join : parse_list(cluster, "join", workers, "WORKER@SECONDS", is_moment)) {
    if (join.from > 0) spells.push_back({.worker = join.worker, .from = 0, .until = join.from});
  }
  return in_order(std::move(spells), "cluster.join and cluster.crash");
}

}  // namespace parasol
