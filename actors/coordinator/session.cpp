#include "actors/coordinator/session.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "actors/cluster/durations.hpp"
#include "actors/collector/actor.hpp"
#include "actors/collector/metrics.hpp"
#include "actors/coordinator/actor.hpp"
#include "actors/distributed/head_node.hpp"
#include "actors/executors/real_time_executor.hpp"
#include "actors/executors/replayer.hpp"
#include "actors/executors/simulator.hpp"
#include "actors/executors/topology.hpp"
#include "actors/runtime/cores.hpp"
#include "actors/worker/warm_up.hpp"
#include "data/files/checkpoint_file.hpp"
#include "optimizers/runtime/block_cache.hpp"
#include "optimizers/runtime/maths_thread.hpp"

namespace parasol {
namespace {

Workers make_workers(const Training& training, std::optional<Checkpoint>& checkpoint) {
  Workers workers = Topology::of(training).make_workers(training);
  for (std::size_t id = 0; checkpoint && id < workers.size(); ++id) {
    workers[id]->restore(std::move(checkpoint->workers.at(id)),
                         std::move(checkpoint->replicas.at(id)));
  }
  return workers;
}

std::vector<ServerState> shard_states(const Training& training, Launch& launch) {
  std::vector<ServerState> states;
  if (launch.checkpoint) {
    states = std::move(launch.checkpoint->other_shards);
    states.insert(states.begin(), std::move(launch.checkpoint->server));
  } else {
    states = initial_states(training, launch.cluster.absent_at_start());
  }
  if (training.has_clients()) {
    const double given = training.population.memory;
    states.front().client_states.limit_memory(given < 0 ? available_memory() / 4 : given,
                                              launch.out);
  }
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
  const Objective& objective = *training.objective;
  const auto& declared = objective.info().metrics;
  for (std::size_t i = 0; i < metrics.size(); ++i) {
    if (!std::isfinite(metrics[i]) && !declared[i].may_be_undefined) return "is not finite";
  }
  auto loss = declared.end();
  for (const char* name : {"loss", "test_loss", "val_loss", "train_loss"}) {
    if (loss == declared.end()) loss = std::ranges::find(declared, name, &Metric::name);
  }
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
        search_rows_(withdraw_search(training, launch_.checkpoint)),
        control_(training.reword_failure),
        system_(ActorSystem::on_threads(std::min(launch_.threads, available_cores()))),
        pool_(system_, control_, training.useful_threads(launch_.threads)),
        evaluator_(
            training, pool_, queue_, control_,
            launch_.checkpoint ? launch_.checkpoint->latest_evaluation : std::vector<double>(),
            launch_.checkpoint ? launch_.checkpoint->search : TargetSearch(), launch_.pauses_after),
        metrics_(queue_, evaluator_, training.budget.target && !launch_.real_clock),
        server_(Topology::of(training).make_server(training, {training, /*timed=*/!launch_.replay},
                                                   metrics_, shard_states(training, launch_),
                                                   shards_)),
        workers_(make_workers(training, launch_.checkpoint)),
        collector_(system_, control_, queue_, open_run_file()),
        executor_(make_executor()) {}

  Outcome run(const Observer& observer) {
    attempt([&] { train(observer); });
    attempt([&] { conclude(); });
    Outcome outcome;
    static_cast<Report&>(outcome) = report();
    outcome.warnings = warnings();
    if (file_open_) attempt([&] { close_run_file(outcome.warnings); });
    outcome.stop = control_.stop_reason();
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

  Context& context() { return executor_->context(); }
  Status status() const { return control_.stop_reason().status; }

  Report report() { return {.progress = queue_.progress(), .evaluation = evaluator_.latest()}; }

  std::unique_ptr<RunWriter> open_run_file() {
    const auto& checkpoint = launch_.checkpoint;
    auto writer =
        std::make_unique<RunWriter>(launch_.out, server_->tables(),
                                    checkpoint ? std::optional(checkpoint->rows) : std::nullopt);
    if (!checkpoint) {
      writer->write_weights("initial", server_->model().weights,
                            "Version 0 of the centre, flat, in the order of the parameters");
      for (const FixedTable& fixed : launch_.fixed_tables) writer->write_table(fixed);
    }
    writer->set_attributes(launch_.attributes);
    writer->set_attributes({{"run_id", launch_.run_id},
                            {"status", name_of(Status::running)},
                            {"reason", std::string()}});
    return writer;
  }

  std::unique_ptr<Executor> make_executor() {
    const ExecutorContext run{training_, launch_.cluster, workers_, control_, pool_};
    if (launch_.replay) return std::make_unique<Replayer>(run, *server_, *launch_.replay);
    std::optional<ExecutorState> saved;
    if (launch_.checkpoint) saved = launch_.checkpoint->executor;
    if (launch_.membership != nullptr) {
      return std::make_unique<HeadNode>(run, system_, *server_, shards_, *launch_.membership,
                                        std::move(saved));
    }
    if (launch_.real_clock)
      return std::make_unique<RealTimeExecutor>(run, system_, *server_, std::move(saved));
    return std::make_unique<Simulator>(run, *server_, std::move(saved));
  }

  void train(const Observer& observer) {
    Rows rows;
    rows[TableId::evals] = std::move(search_rows_);
    queue_.add(rows, server_->state().progress);
    collector_.publish({});
    file_open_ = true;
    if (launch_.real_clock && !launch_.replay) warm_up(training_, pool_);
    if (launch_.checkpoint) {
      resume(*std::exchange(launch_.checkpoint, std::nullopt));
    } else {
      // It belonged to the run file that has just been replaced.
      remove_checkpoint(launch_.out);
      metrics_.reset_wall_time(0);
      if (!launch_.replay) server_->start(training_.budget.length, context());
    }
    Coordinator coordinator(system_, control_,
                            {.pending_signal = observer.pending_signal,
                             .report = [&] { observer.on_progress(report()); },
                             .checkpoint_seconds = launch_.checkpoint_seconds});
    while (true) {
      executor_->run_until_halted();
      evaluator_.drain();
      if (status() != Status::running) return;
      write_checkpoint();
      control_.carry_on();
      coordinator.checkpoint_written();
    }
  }

  void resume(const Checkpoint& checkpoint) {
    metrics_.reset_wall_time(checkpoint.executor.wall_time);
    const Budget& budget = training_.budget;
    if (server_->state().length != budget.length) server_->extend(budget.length, context());
    // Under the real clock only a lost node makes a worker absent, and a resume has new nodes.
    for (int worker = 0; launch_.real_clock && worker < training_.workers(); ++worker) {
      if (!server_->state().workers[worker].status.present)
        server_->handle(Join{.worker = worker}, context());
    }
    const bool was_at_target = checkpoint.stop.reason.starts_with(target_reached);
    if ((checkpoint.stop.status == Status::finished && checkpoint.budget == budget) ||
        (was_at_target && (checkpoint.budget.target == budget.target ||
                           meets_target(training_, evaluator_.latest())))) {
      control_.end(checkpoint.stop);
    }
    server_->check_for_end(context());
  }

  /// The run file comes first: it must never hold fewer rows than the checkpoint counts on.
  void write_checkpoint() {
    std::optional<ExecutorState> executor = executor_->save();
    if (!executor) return;
    executor->wall_time = metrics_.wall_time();
    Checkpoint checkpoint{.run_id = launch_.run_id,
                          .rows = collector_.publish({}),
                          .budget = training_.budget,
                          .stop = control_.stop_reason(),
                          .latest_evaluation = evaluator_.latest(),
                          .executor = std::move(*executor),
                          .server = server_->state(),
                          .search = evaluator_.search()};
    for (const auto& [index, shard] : shards_) {
      if (index > 0) checkpoint.other_shards.push_back(shard.state());
    }
    for (const auto& worker : workers_) {
      checkpoint.workers.push_back(worker->state());
      checkpoint.replicas.push_back(worker->job()->state());
    }
    save_checkpoint(checkpoint_path(launch_.out), checkpoint);
  }

  void conclude() {
    const bool keep = status() == Status::finished && launch_.keep_checkpoint;
    // Saved before the rule flushes, so that a larger budget carries on as if nothing had stopped.
    const bool cut_short = status() == Status::interrupted || control_.stop_reason().resumable;
    const bool paused = control_.stop_reason().reason == paused_by_tuning;
    if (paused ? launch_.pause_needs_checkpoint() : keep || cut_short) write_checkpoint();
    if (status() == Status::finished && !launch_.replay) {
      context().await_regions();
      server_->finish(context());
    }
    evaluator_.drain();
    // Only the final evaluation decides this, or how often one evaluates would change a result.
    if (status() != Status::finished) return;
    if (const auto how = final_divergence(training_, evaluator_.latest())) {
      control_.end({.status = Status::diverged,
                    .reason = fmt::format("the loss of the final centre, version {}, {}",
                                          server_->state().progress.version, *how)});
    }
  }

  /// As far as this process can tell.
  bool optimizer_is_unused() const {
    if (training_.rule_info.optimizer_use == OptimizerUse::none || training_.reset_optimizer ||
        server_->state().optimizer.steps > 0 || server_->state().progress.version == 0) {
      return false;
    }
    const auto has_stepped = [](const auto& worker) {
      return worker->job()->state().optimizer.steps + worker->state().peer.optimizer.steps > 0;
    };
    const auto has_trained = [](const auto& worker) { return worker->job()->state().step > 0; };
    return std::ranges::any_of(workers_, has_trained) &&
           std::ranges::none_of(workers_, has_stepped);
  }

  std::vector<std::string> warnings() const {
    if (status() != Status::finished) return {};
    auto found = distortions(training_, server_->state());
    if (launch_.real_clock && !launch_.replay)
      std::ranges::move(training_.objective->timing_warnings(), std::back_inserter(found));
    if (training_.budget.target && !control_.stop_reason().reason.starts_with(target_reached) &&
        !meets_target(training_, evaluator_.latest())) {
      found.emplace_back("the budget ran out before the target was reached");
    }
    if (optimizer_is_unused()) {
      found.emplace_back(
          "the rule never stepped with the run's optimizer; set its optimizer_use to none");
    }
    if (missed_all_stragglers(launch_.cluster, training_.workers(),
                              server_->state().progress.time)) {
      found.emplace_back("no worker straggled in so short a run: lower cluster.straggler-seconds");
    }
    return found;
  }

  void close_run_file(const std::vector<std::string>& warnings) {
    server_->record_workers(context().now());
    ModelState model = server_->is_whole() ? server_->model() : ModelState();
    // A model that fails on the data must not keep the file from being closed.
    attempt([&] { model = exported(training_, model); });
    const StopReason stop = control_.stop_reason();
    Attributes attributes = executor_->measurements();
    if (const auto peaks = training_.devices.peak_bytes(); !peaks.empty()) {
      attributes["peak_device_bytes"] = static_cast<std::int64_t>(std::ranges::max(peaks));
    }
    if (training_.has_clients()) {
      attributes["missed_deadlines"] = server_->state().progress.missed_deadlines;
      attributes["dropouts"] = server_->state().progress.dropouts;
    }
    attributes["status"] = name_of(stop.status);
    attributes["reason"] = stop.reason;
    auto all_warnings = warnings;
    const auto early = launch_.attributes.find("warnings");
    if (early != launch_.attributes.end() && early->second != Attribute(""))
      all_warnings.insert(all_warnings.begin(), std::get<std::string>(early->second));
    attributes["warnings"] = fmt::format("{}", fmt::join(all_warnings, "\n"));
    collector_.publish(std::move(attributes), std::move(model));
    if (stop.status == Status::diverged ||
        (stop.status == Status::finished && !launch_.keep_checkpoint)) {
      remove_checkpoint(launch_.out);
    }
  }

  // Each member may use those above it, until it is destroyed.
  const Training& training_;
  Launch launch_;
  /// What is to be logged again after withdraw_search().
  std::vector<double> search_rows_;
  Control control_;
  ActorSystem system_;
  ComputePool pool_;
  RowQueue queue_;
  Evaluator evaluator_;
  Metrics metrics_;
  ShardGroup shards_;
  std::unique_ptr<Server> server_;
  Workers workers_;
  Collector collector_;
  std::unique_ptr<Executor> executor_;
  bool file_open_ = false;
};

}  // namespace

Outcome run_session(const Training& training, Launch launch, const Observer& observer) {
  const MathsScope maths;
  const DeviceScope devices = training.start_devices();
  Outcome outcome = Session(training, std::move(launch)).run(observer);
  release_cached_blocks();
  return outcome;
}

}  // namespace parasol
