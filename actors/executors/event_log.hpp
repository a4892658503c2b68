#pragma once

#include <cstdint>
#include <vector>

#include "actors/protocol/rows.hpp"
#include "data/runfile/run_reader.hpp"

namespace parasol {

/// All that the server was told in a run, in order.
struct EventLog {
  struct Entry {
    Input kind = Input::start;
    int worker = -1;
    double time = 0;
    /// Of the centre afterwards.
    std::uint32_t hash = 0;
    /// As in PeerEvent. Only a job makes a worker other than a peer send.
    int cause = 0;
  };

  std::vector<Entry> entries;
  /// The epochs or steps at the start, and after each Input::extend.
  std::vector<double> lengths;
};

/// `length` is the run's epochs or steps as its settings now give them. Throws InputError if the
/// log makes no sense, or disagrees with commits/.
EventLog read_event_log(const RunReader& run, int workers, double length, std::int64_t log_every);

}  // namespace parasol
