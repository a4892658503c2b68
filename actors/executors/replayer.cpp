#include "actors/executors/replayer.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "actors/server/peer_server.hpp"

namespace parasol {
namespace {

Input kind_of_request(const Message& request) {
  if (const auto* event = std::get_if<PeerEvent>(&request)) return kind_of(*event);
  const auto* push = std::get_if<Push>(&request);
  if (push == nullptr) return Input::pull;
  return push->diverged() ? Input::divergence : Input::commit;
}

}  // namespace

Replayer::Replayer(const ExecutorContext& run, Server& server, const EventLog& log)
    : run_(run),
      server_(server),
      log_(log),
      backlogs_(run.workers.size()),
      scheduler_(run, server, *this) {
  for (std::size_t row = 0; row < log.entries.size(); ++row) {
    const int worker = log.entries[row].worker;
    if (worker >= 0 && log.entries[row].kind != Input::due)
      backlogs_[static_cast<std::size_t>(worker)].rows.push_back(row);
  }
}

void Replayer::run_until_halted() {
  scheduler_.run_until_halted([this] { advance(); });
}

void Replayer::send(Message message) {
  if (std::holds_alternative<Due>(message)) return;
  Backlog& backlog = backlogs_[static_cast<std::size_t>(worker_of(message))];
  if (!goes_to_worker(message)) {
    backlog.sent.push_back(std::move(message));
  } else if (const auto* direct = std::get_if<PeerMessage>(&message)) {
    backlog.inbox[direct->from].push_back(std::move(message));
  } else if (std::holds_alternative<PeerStart>(message)) {
    backlog.inbox[PeerEvent::by_server].push_back(std::move(message));
  } else {
    to_workers_.push_back(std::move(message));
  }
}

void Replayer::train(const std::shared_ptr<WindowJob>& job) {
  Backlog& backlog = backlogs_[static_cast<std::size_t>(job->worker())];
  // A window that the log never hears of is not computed.
  if (backlog.rows.size() <= backlog.sent.size()) return;
  const std::size_t row = backlog.rows[backlog.sent.size()];
  // The log does not hold when steps ended, so they are spread evenly over the window.
  Trained& trained = backlog.window.emplace(
      Trained{.worker = job->worker(), .generation = job->state().generation});
  const std::size_t steps = job->planned_batches().size();
  for (std::size_t step = 1; step <= steps; ++step) {
    const double share = static_cast<double>(step) / static_cast<double>(steps);
    trained.step_times.push_back(std::lerp(now_, log_.entries[row].time, share));
  }
  scheduler_.begin_job(job, static_cast<std::int64_t>(row));
}

void Replayer::end(StopReason stop) {
  // The log, not the budget, says how far the run went.
  if (stop.status > servers_stop_.status) servers_stop_ = std::move(stop);
}

void Replayer::advance() {
  if (next_row_ == log_.entries.size()) {
    if (servers_stop_.status > Status::finished) {
      run_.control.end(servers_stop_);
    } else if (log_.entries.back().kind == Input::finish) {
      run_.control.end({.status = Status::finished, .reason = "replayed the whole run"});
    } else {
      run_.control.end(
          {.status = Status::interrupted, .reason = "replayed the run as far as its log goes"});
    }
    return;
  }
  const EventLog::Entry& entry = log_.entries[next_row_];
  servers_stop_ = {};
  if (!replay(entry)) return;
  ++next_row_;
  if (server_.hash() != entry.hash) {
    fail_at(server_.state().progress.version,
            fmt::format(" (hash {:08x}, logged {:08x})", server_.hash(), entry.hash));
    return;
  }
  deliver_answers();
}

void Replayer::deliver_answers() {
  for (; !to_workers_.empty(); to_workers_.pop_front()) {
    const auto& centre = std::get<Centre>(to_workers_.front());
    if (centre.generation != run_.worker(centre.worker).job()->state().generation) {
      // The server ignores what a restarted worker had sent, and so the log never saw it.
      Backlog& backlog = backlogs_[static_cast<std::size_t>(centre.worker)];
      backlog.sent.clear();
      backlog.window.reset();
    }
    scheduler_.deliver(std::move(to_workers_.front()));
  }
}

bool Replayer::replay(const EventLog::Entry& entry) {
  now_ = entry.time;
  if (entry.kind == Input::start) server_.start(log_.lengths.at(next_length_++), *this);
  if (entry.kind == Input::extend) server_.extend(log_.lengths.at(next_length_++), *this);
  if (entry.kind == Input::finish) server_.finish(*this);
  if (entry.kind == Input::due) return replay_due(static_cast<std::size_t>(entry.worker));
  if (entry.worker < 0) return true;

  Backlog& backlog = backlogs_[static_cast<std::size_t>(entry.worker)];
  if (entry.kind == Input::join) {
    scheduler_.deliver(Join{.worker = entry.worker});
  } else if (entry.kind == Input::lost || entry.kind == Input::away) {
    if (!run_.training.peer) {
      backlog.sent.clear();
      backlog.window.reset();
      scheduler_.deliver(Crash{.worker = entry.worker});
    }
    scheduler_.deliver(Lost{.worker = entry.worker, .returns = entry.kind == Input::away});
  } else if (!replay_request(entry, backlog)) {
    return false;
  }
  backlog.rows.pop_front();
  return true;
}

bool Replayer::replay_due(std::size_t place) {
  const auto& pending = server_.state().deferred;
  if (place >= pending.size()) {
    fail_at(server_.state().progress.version + 1,
            fmt::format(": the rule has set no timer for row {} of order/", next_row_));
    return false;
  }
  scheduler_.deliver(pending[place].due);
  return true;
}

bool Replayer::prompt(const EventLog::Entry& entry, Backlog& backlog) {
  if (entry.cause != PeerEvent::by_job) {
    auto& waiting = backlog.inbox[entry.cause];
    if (waiting.empty()) return true;
    scheduler_.deliver(std::move(waiting.front()));
    waiting.pop_front();
    return true;
  }
  // A window that stops for an answer is two jobs.
  while (backlog.window && backlog.sent.empty()) {
    if (!scheduler_.await_job(entry.worker)) return false;
    scheduler_.deliver(*std::exchange(backlog.window, std::nullopt));
  }
  return true;
}

bool Replayer::replay_request(const EventLog::Entry& entry, Backlog& backlog) {
  if (backlog.sent.empty() && !prompt(entry, backlog)) return false;
  if (backlog.sent.empty() || kind_of_request(backlog.sent.front()) != entry.kind) {
    fail_at(server_.state().progress.version + 1,
            fmt::format(": worker {} does not send what row {} of order/ says", entry.worker,
                        next_row_));
    return false;
  }
  scheduler_.deliver(std::move(backlog.sent.front()));
  backlog.sent.pop_front();
  return true;
}

void Replayer::fail_at(std::int64_t version, const std::string& how) {
  run_.control.end(
      {.status = Status::failed,
       .reason = fmt::format("version {} of the centre is the first that differs from the "
                             "original{}",
                             version, how)});
}

}  // namespace parasol
