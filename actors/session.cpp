#include "actors/session.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "actors/clocks/real_clock.hpp"
#include "actors/clocks/replayer.hpp"
#include "actors/clocks/simulator.hpp"
#include "actors/cluster/durations.hpp"
#include "actors/logging/collector.hpp"
#include "actors/nodes/head_clock.hpp"
#include "actors/runtime/coordinator.hpp"
#include "actors/runtime/cores.hpp"
#include "data/files/checkpoint_file.hpp"
#include "optimizers/runtime/block_cache.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

std::vector<Worker> make_workers(const Training& training, std::optional<Checkpoint>& checkpoint) {
  std::vector<Worker> workers;
  for (int id = 0; id < training.workers(); ++id) {
    const auto index = static_cast<std::size_t>(id);
    if (checkpoint) {
      workers.emplace_back(training, id, checkpoint->workers.at(index),
                           std::move(checkpoint->replicas.at(index)));
    } else {
      workers.emplace_back(training, id);
    }
  }
  return workers;
}

std::vector<ServerState> shard_states(const Training& training, Launch& launch) {
  if (!launch.checkpoint) return Server::initial_states(training, launch.cluster.absent_at_start());
  std::vector<ServerState> states = std::move(launch.checkpoint->other_shards);
  states.insert(states.begin(), std::move(launch.checkpoint->server));
  return states;
}

/// A run with a higher target would not have searched for the old one, so that search's rows leave
/// the file. Returns the row that followed them, which has to go too.
std::vector<double> withdraw_search(const Training& training,
                                    std::optional<Checkpoint>& checkpoint) {
  if (!checkpoint || checkpoint->budget.target == training.budget.target ||
      training.eval_target != training.budget.target ||
      meets_target(training, checkpoint->latest_evaluation)) {
    return {};
  }
  const TargetSearch search = std::exchange(checkpoint->search, {});
  if (search.next_row.empty()) return {};
  checkpoint->rows.at("evals") -= search.rows + 1;
  return search.next_row;
}

/// What is wrong with the loss, if these final metrics are those of a run that diverged.
std::optional<std::string> final_divergence(const Training& training,
                                            const std::vector<double>& metrics) {
  if (!std::ranges::all_of(metrics, [](double metric) { return std::isfinite(metric); }))
    return "is not finite";
  const Objective& objective = *training.objective;
  const auto& declared = objective.info().metrics;
  const auto loss = std::ranges::find_if(declared, [](const Metric& metric) {
    return metric.name == "loss" || metric.name == "test_loss";
  });
  const double explosion = training.explosion;
  const auto place = static_cast<std::size_t>(loss - declared.begin());
  if (place >= metrics.size() || metrics[place] <= explosion) return std::nullopt;
  const double first = evaluate_on_device(
      training,
      {.weights = objective.initial_weights(), .buffers = objective.initial_buffers()})[place];
  if (!(metrics[place] > explosion * std::abs(first))) return std::nullopt;
  return fmt::format("has exploded from {:.3g} to {:.3g}", first, metrics[place]);
}

class Session {
 public:
  Session(const Training& training, Launch launch)
      : training_(training),
        launch_(std::move(launch)),
        recorder_(training, /*timed=*/!launch_.order),
        search_rows_(withdraw_search(training, launch_.checkpoint)),
        server_(training, recorder_, shard_states(training, launch_)),
        workers_(make_workers(training, launch_.checkpoint)),
        system_(ActorSystem::on_threads(std::min(launch_.threads, available_cores()))),
        collector_(system_, control_, open_run_file()),
        pool_(system_, control_, launch_.threads),
        evaluator_(
            training, pool_, collector_.journal(), control_,
            launch_.checkpoint ? launch_.checkpoint->latest_evaluation : std::vector<double>(),
            launch_.checkpoint ? launch_.checkpoint->search : TargetSearch()),
        clock_(make_clock()) {}

  Outcome run(const Observer& observer) {
    attempt([&] { train(observer); });
    attempt([&] { conclude(); });
    Outcome outcome;
    static_cast<Report&>(outcome) = report();
    outcome.warnings = warnings();
    if (file_open_) attempt([&] { close_run_file(outcome.warnings); });
    outcome.ending = control_.ending();
    outcome.has_file = file_open_;
    outcome.resumable = std::filesystem::exists(checkpoint_path(launch_.out));
    return outcome;
  }

 private:
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (...) {
      control_.fail_with_current_exception();
    }
  }

  Status status() const { return control_.ending().status; }

  Report report() {
    return {.progress = collector_.journal().progress(), .evaluation = evaluator_.latest()};
  }

  std::unique_ptr<RunWriter> open_run_file() {
    const auto& checkpoint = launch_.checkpoint;
    auto writer =
        std::make_unique<RunWriter>(launch_.out, recorder_.tables(),
                                    checkpoint ? std::optional(checkpoint->rows) : std::nullopt);
    if (!checkpoint) {
      writer->write_weights("initial", server_.model().weights,
                            "Version 0 of the centre, flat, in the order of the parameters");
    }
    writer->set_attributes(launch_.attributes);
    writer->set_attributes({{"run_id", launch_.run_id},
                            {"status", name_of(Status::running)},
                            {"reason", std::string()}});
    return writer;
  }

  std::unique_ptr<Clock> make_clock() {
    const Stage stage{.training = training_,
                      .workers = workers_,
                      .control = control_,
                      .pool = pool_,
                      .server = &server_,
                      .evaluator = &evaluator_,
                      .journal = &collector_.journal()};
    if (launch_.order) return std::make_unique<Replayer>(stage, *launch_.order);
    if (launch_.reception != nullptr)
      return std::make_unique<HeadClock>(stage, launch_.cluster, system_, *launch_.reception);
    if (launch_.real_clock) return std::make_unique<RealClock>(stage, launch_.cluster, system_);
    return std::make_unique<Simulator>(stage, launch_.cluster);
  }

  void train(const Observer& observer) {
    Rows rows;
    rows[TableId::evals] = std::move(search_rows_);
    collector_.journal().add(rows, server_.state().progress);
    collector_.publish({});
    file_open_ = true;
    if (launch_.checkpoint) {
      resume(*std::exchange(launch_.checkpoint, std::nullopt));
    } else {
      // It belonged to the run file that has just been replaced.
      remove_checkpoint(launch_.out);
      clock_->reset_wall_time(0);
      clock_->start();
    }
    Coordinator coordinator(system_, control_,
                            {.pending_signal = observer.pending_signal,
                             .report = [&] { observer.on_progress(report()); },
                             .checkpoint_seconds = launch_.checkpoint_seconds});
    while (true) {
      clock_->run_until_halted();
      evaluator_.drain();
      if (status() != Status::running) return;
      write_checkpoint();
      control_.carry_on();
      coordinator.checkpoint_written();
    }
  }

  void resume(Checkpoint checkpoint) {
    clock_->reset_wall_time(checkpoint.clock.wall_time);
    clock_->restore(std::move(checkpoint.clock));
    const Budget& budget = training_.budget;
    if (server_.state().length != budget.length) server_.extend(budget.length, *clock_);
    // Under the real clock only a lost node makes a worker absent, and a resume has new nodes.
    for (int worker = 0; launch_.real_clock && worker < training_.workers(); ++worker) {
      if (!server_.state().roster[worker].standing.present)
        server_.handle(Join{.worker = worker}, *clock_);
    }
    const bool was_at_target = checkpoint.ending.reason.starts_with(target_reached);
    if ((checkpoint.ending.status == Status::finished && checkpoint.budget == budget) ||
        (was_at_target && (checkpoint.budget.target == budget.target ||
                           meets_target(training_, evaluator_.latest())))) {
      control_.end(checkpoint.ending);
    }
    server_.check_for_end(*clock_);
  }

  /// The run file comes first: it must never hold fewer rows than the checkpoint counts on.
  void write_checkpoint() {
    if (!clock_->gather()) return;
    Checkpoint checkpoint{.run_id = launch_.run_id,
                          .rows = collector_.publish({}),
                          .budget = training_.budget,
                          .ending = control_.ending(),
                          .latest_evaluation = evaluator_.latest(),
                          .clock = clock_->save(),
                          .server = server_.state(),
                          .search = evaluator_.search()};
    for (const auto& [index, shard] : server_.shards()) {
      if (index > 0) checkpoint.other_shards.push_back(shard.state());
    }
    for (const Worker& worker : workers_) {
      checkpoint.workers.push_back(worker.state());
      checkpoint.replicas.push_back(worker.job()->state());
    }
    save_checkpoint(checkpoint_path(launch_.out), checkpoint);
  }

  void conclude() {
    const bool keep = status() == Status::finished && launch_.keep_checkpoint;
    // Saved before the rule flushes, so that a larger budget carries on as if nothing had stopped.
    const bool cut_short = status() == Status::interrupted || control_.ending().resumable;
    if ((keep || cut_short) && !launch_.order) write_checkpoint();
    if (status() == Status::finished) clock_->finish();
    evaluator_.drain();
    // Only the final evaluation decides this, or how often one evaluates would change a result.
    if (status() != Status::finished) return;
    if (const auto how = final_divergence(training_, evaluator_.latest())) {
      control_.end({.status = Status::diverged,
                    .reason = fmt::format("the loss of the final centre, version {}, {}",
                                          server_.state().progress.version, *how)});
    }
  }

  std::vector<std::string> warnings() const {
    if (status() != Status::finished) return {};
    auto found = distortions(training_, server_.state());
    if (training_.budget.target && !control_.ending().reason.starts_with(target_reached) &&
        !meets_target(training_, evaluator_.latest())) {
      found.emplace_back("the budget ran out before the target was reached");
    }
    if (missed_all_stragglers(launch_.cluster, training_.workers(),
                              server_.state().progress.time)) {
      found.emplace_back("no worker straggled in so short a run: lower cluster.straggler-seconds");
    }
    return found;
  }

  void close_run_file(const std::vector<std::string>& warnings) {
    server_.record_workers(*clock_);
    ModelState model = server_.is_whole() ? server_.model() : ModelState();
    // A model that fails on the data must not keep the file from being closed.
    attempt([&] { model = exported(training_, model); });
    const Ending ending = control_.ending();
    Attributes attributes = clock_->measurements();
    if (const auto peaks = training_.devices.peak_bytes(); !peaks.empty()) {
      attributes["peak_device_bytes"] = static_cast<std::int64_t>(std::ranges::max(peaks));
    }
    attributes["status"] = name_of(ending.status);
    attributes["reason"] = ending.reason;
    auto all_warnings = warnings;
    const auto early = launch_.attributes.find("warnings");
    if (early != launch_.attributes.end() && early->second != Attribute(""))
      all_warnings.insert(all_warnings.begin(), std::get<std::string>(early->second));
    attributes["warnings"] = fmt::format("{}", fmt::join(all_warnings, "\n"));
    collector_.publish(std::move(attributes), std::move(model));
    if (ending.status == Status::diverged ||
        (ending.status == Status::finished && !launch_.keep_checkpoint)) {
      remove_checkpoint(launch_.out);
    }
  }

  // Each member may use those above it, until it is destroyed.
  const Training& training_;
  Launch launch_;
  Recorder recorder_;
  /// What is to be logged again after withdraw_search().
  std::vector<double> search_rows_;
  Server server_;
  std::vector<Worker> workers_;
  Control control_;
  ActorSystem system_;
  Collector collector_;
  ComputePool pool_;
  Evaluator evaluator_;
  std::unique_ptr<Clock> clock_;
  bool file_open_ = false;
};

}  // namespace

Outcome run_session(const Training& training, Launch launch, const Observer& observer) {
  prepare_maths_thread();
  training.start_devices();
  Outcome outcome = Session(training, std::move(launch)).run(observer);
  release_cached_blocks();
  return outcome;
}

}  // namespace parasol
