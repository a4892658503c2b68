#include "actors/clocks/replayer.hpp"

#include <stdexcept>

#include <fmt/format.h>

#include "actors/machines/ledger.hpp"

namespace parasol {
namespace {

Input kind_of_request(const Message& request) {
  if (const auto* account = std::get_if<Account>(&request)) return kind_of(*account);
  const auto* push = std::get_if<Push>(&request);
  if (push == nullptr) return Input::pull;
  return push->diverged() ? Input::divergence : Input::commit;
}

}  // namespace

Replayer::Replayer(const Stage& stage, const OrderLog& log)
    : SerialClock(stage), log_(log), lanes_(stage.workers.size()) {
  for (std::size_t row = 0; row < log.entries.size(); ++row) {
    const int worker = log.entries[row].worker;
    if (worker >= 0) lanes_[static_cast<std::size_t>(worker)].rows.push_back(row);
  }
}

// Its first entry starts the server.
void Replayer::start() { advance(); }

void Replayer::restore(ClockState /*state*/) { throw std::logic_error("a replay cannot resume"); }

ClockState Replayer::save() const { throw std::logic_error("a replay has no checkpoints"); }

void Replayer::send(Message message) {
  Lane& lane = lanes_[static_cast<std::size_t>(worker_of(message))];
  if (!goes_to_worker(message)) {
    lane.sent.push_back(std::move(message));
  } else if (stage().training.peer) {
    const auto* mail = std::get_if<Mail>(&message);
    lane.inbox[mail != nullptr ? mail->from : Account::by_server].push_back(std::move(message));
  } else {
    to_workers_.push_back(std::move(message));
  }
}

void Replayer::train(const std::shared_ptr<WindowJob>& job) {
  Lane& lane = lanes_[static_cast<std::size_t>(job->worker())];
  // A window that the log never hears of is not computed.
  if (lane.rows.size() <= lane.sent.size()) return;
  const std::size_t row = lane.rows[lane.sent.size()];
  // The log does not hold when steps ended, so they are spread evenly over the window.
  Trained& trained =
      lane.window.emplace(Trained{.worker = job->worker(), .life = job->state().life});
  const std::size_t steps = job->planned_batches().size();
  for (std::size_t step = 1; step <= steps; ++step) {
    const double share = static_cast<double>(step) / static_cast<double>(steps);
    trained.step_times.push_back(std::lerp(now_, log_.entries[row].time, share));
  }
  begin_job(job, static_cast<std::int64_t>(row));
}

void Replayer::end(Ending ending) {
  // The log, not the budget, says how far the run went.
  if (ending.status > servers_ending_.status) servers_ending_ = std::move(ending);
}

void Replayer::advance() {
  if (next_row_ == log_.entries.size()) {
    if (servers_ending_.status > Status::finished) {
      stage().control.end(servers_ending_);
    } else if (log_.entries.back().kind == Input::finish) {
      stage().control.end({.status = Status::finished, .reason = "replayed the whole run"});
    } else {
      stage().control.end(
          {.status = Status::interrupted, .reason = "replayed the run as far as its log goes"});
    }
    return;
  }
  const OrderLog::Entry& entry = log_.entries[next_row_];
  servers_ending_ = {};
  if (!replay(entry)) return;
  ++next_row_;
  const Server& server = *stage().server;
  if (server.hash() != entry.hash) {
    fail_at(server.state().progress.version,
            fmt::format(" (hash {:08x}, logged {:08x})", server.hash(), entry.hash));
    return;
  }
  deliver_answers();
}

void Replayer::deliver_answers() {
  for (; !to_workers_.empty(); to_workers_.pop_front()) {
    const auto& centre = std::get<Centre>(to_workers_.front());
    if (centre.life != stage().job_of(centre.worker)->state().life) {
      // The server ignores what a restarted worker had sent, and so the log never saw it.
      Lane& lane = lanes_[static_cast<std::size_t>(centre.worker)];
      lane.sent.clear();
      lane.window.reset();
    }
    deliver(std::move(to_workers_.front()));
  }
}

bool Replayer::replay(const OrderLog::Entry& entry) {
  now_ = entry.time;
  Server& server = *stage().server;
  if (entry.kind == Input::start) server.start(log_.lengths.at(next_length_++), *this);
  if (entry.kind == Input::extend) server.extend(log_.lengths.at(next_length_++), *this);
  if (entry.kind == Input::finish) server.finish(*this);
  if (entry.worker < 0) return true;

  Lane& lane = lanes_[static_cast<std::size_t>(entry.worker)];
  if (entry.kind == Input::join) {
    deliver(Join{.worker = entry.worker});
  } else if (entry.kind == Input::lost || entry.kind == Input::away) {
    lane.sent.clear();
    lane.window.reset();
    deliver(Crash{.worker = entry.worker});
    deliver(Lost{.worker = entry.worker, .returns = entry.kind == Input::away});
  } else if (!replay_request(entry, lane)) {
    return false;
  }
  lane.rows.pop_front();
  return true;
}

bool Replayer::prompt(const OrderLog::Entry& entry, Lane& lane) {
  if (stage().training.peer && entry.cause != Account::by_job) {
    auto& letters = lane.inbox[entry.cause];
    if (letters.empty()) return true;
    deliver(std::move(letters.front()));
    letters.pop_front();
  } else if (lane.window) {
    if (!await_job(entry.worker)) return false;
    deliver(*std::exchange(lane.window, std::nullopt));
  }
  return true;
}

bool Replayer::replay_request(const OrderLog::Entry& entry, Lane& lane) {
  if (lane.sent.empty() && !prompt(entry, lane)) return false;
  if (lane.sent.empty() || kind_of_request(lane.sent.front()) != entry.kind) {
    fail_at(stage().server->state().progress.version + 1,
            fmt::format(": worker {} does not send what row {} of order/ says", entry.worker,
                        next_row_));
    return false;
  }
  deliver(std::move(lane.sent.front()));
  lane.sent.pop_front();
  return true;
}

void Replayer::fail_at(std::int64_t version, const std::string& how) {
  stage().control.end(
      {.status = Status::failed,
       .reason = fmt::format("version {} of the centre is the first that differs from the "
                             "original{}",
                             version, how)});
}

}  // namespace parasol
