// Each table's columns stand directly above the function that fills them.

#include "actors/server/recorder.hpp"

namespace parasol {
namespace {

Column real(std::string name, std::string description) {
  return {.name = std::move(name), .description = std::move(description)};
}

Column whole(std::string name, std::string description, Column::Type type = Column::Type::int64) {
  return {.name = std::move(name), .type = type, .description = std::move(description)};
}

Column since_format_2(Column column) {
  column.may_be_missing = true;
  return column;
}

Column worker_column() { return whole("worker", "The worker, from 0", Column::Type::int32); }
Column step_column() { return whole("step", "The worker's own count of local steps, from 0"); }
Column time_column() { return real("time", "Seconds on the run's clock"); }
Column wall_column() { return real("wall_time", "Wall-clock seconds since training began"); }

Table with_metrics(Table table, const std::vector<Metric>& metrics) {
  for (const Metric& metric : metrics) {
    table.columns.push_back(real(metric.name, metric.description));
  }
  return table;
}

Table commits_table() {
  return {
      .group = "commits",
      .columns = {
          worker_column(), whole("version", "Updates made to the centre before this commit"),
          whole("pulled", "Version of the centre that the commit was computed against"),
          whole("staleness", "Updates by others since the last pull before the commit's steps"),
          real("distance", "Euclidean distance from the pulled centre to the current one"),
          whole("steps", "Local steps in the commit"), whole("samples", "Samples in those steps"),
          real("norm", "Euclidean norm of the committed tensor"),
          whole("bytes", "Size of the commit's payload"),
          whole(
              "applied",
              "1 if the rule used the commit, at once or later; 0 if it dropped it or it was lost",
              Column::Type::int8),
          time_column(), wall_column(),
          since_format_2(whole("pulled_bytes", "Size of the answers that led to the commit")),
          since_format_2(whole("total_bytes", "Payload bytes on all links so far, both ways"))}};
}

Table windows_table() {
  return {.group = "windows",
          .columns = {
              worker_column(), real("start", "When the window's first step began, in seconds"),
              real("computing", "Seconds from then to the end of its last step"),
              real("slowed", "The part of computing due to low speed, straggling or a pause"),
              real("waiting", "Seconds before it spent waiting for the server, others or a core"),
              real("transfer", "Seconds before it spent waiting for the network")}};
}

}  // namespace

void Recorder::commit(const Commit& commit, const CommitFacts& facts, const WindowTiming& timing,
                      const Progress& progress, const Client& client) {
  if (!kept(progress.commits - 1)) return;
  rows_.add(TableId::commits, commit.worker, facts.version, facts.pulled, facts.staleness,
            facts.distance, commit.steps, commit.samples, facts.norm, facts.bytes, facts.applied,
            progress.time, progress.train_seconds, facts.pulled_bytes, progress.bytes);
  if (training_->has_tokens()) rows_.add(TableId::commits, commit.labels);
  if (training_->has_clients()) rows_.add(TableId::commits, client.id, client.round);
  for (const double metric : facts.metrics) rows_.add(TableId::commits, metric);
  if (timed_) {
    rows_.add(TableId::windows, commit.worker, timing.start, timing.computing, timing.slowed,
              timing.waiting, timing.transfer);
  }
}

namespace {

Table steps_table() {
  return {.group = "steps",
          .columns = {worker_column(), step_column(),
                      real("loss", "The replica's loss on the step's batch, before the step"),
                      real("accuracy", "Its accuracy there, 0 to 1; NaN if there are no classes"),
                      real("lr", "The scheduled learning rate"),
                      real("time", "When the step ended, in seconds on the run's clock")}};
}

Table worker_paths_table() {
  return {.group = "trajectory/workers",
          .columns = {worker_column(), step_column(),
                      real("x", "The replica's first coordinate after the step"),
                      real("y", "The replica's second coordinate after the step")}};
}

}  // namespace

void Recorder::steps(int worker, const std::vector<StepRecord>& steps, std::int64_t own_index,
                     std::int64_t index) {
  for (const StepRecord& step : steps) {
    if (kept(index)) {
      rows_.add(TableId::steps, worker, own_index, step.loss, step.accuracy, step.lr, step.time);
      if (training_->planar()) {
        rows_.add(TableId::worker_paths, worker, own_index, step.position[0], step.position[1]);
      }
    }
    ++index;
    ++own_index;
  }
}

namespace {

Table centre_path_table() {
  return {.group = "trajectory",
          .columns = {whole("version", "The version of the centre, from 0"),
                      {.name = "center", .description = "Its two coordinates", .width = 2}}};
}

}  // namespace

void Recorder::centre(std::int64_t version, const Tensor& weights) {
  if (!training_->planar() || !kept(version)) return;
  const auto* point = weights.const_data_ptr<double>();
  rows_.add(TableId::centre_path, version, point[0], point[1]);
}

namespace {

Table order_table() {
  return {.group = "order",
          .columns = {
              whole("kind",
                    "What the server was told: 0 start, 1 pull, 2 commit, 3 divergence, "
                    "4 join, 5 lost for good, 6 lost for a time, 7 extend, 8 finish, "
                    "9 a peer's input that ended no step, 10 a timer or a server's message",
                    Column::Type::int8),
              whole("worker", "The worker concerned, or -1; for 10, the place among those pending",
                    Column::Type::int32),
              time_column(),
              whole("hash", "Hash of the centre's bits afterwards", Column::Type::uint32)}};
}

Table extensions_table() {
  return {.group = "extensions",
          .columns = {real("before", "Epochs or steps until a resumed run raised them"),
                      real("after", "Epochs or steps from then on")}};
}

}  // namespace

void Recorder::input(const ShardCommand& command, std::uint32_t hash) {
  rows_.add(TableId::order, static_cast<int>(command.kind), command.worker, command.time, hash);
}

std::vector<Table> with_causes(std::vector<Table> tables) {
  tables.at(static_cast<std::size_t>(TableId::order))
      .columns.push_back(
          whole("cause", "The sender of a peer's message; -1 for its gradient, -2 for its start",
                Column::Type::int32));
  return tables;
}

void Recorder::input(const ShardCommand& command, std::uint32_t hash, int cause) {
  input(command, hash);
  rows_.add(TableId::order, cause);
}

void Recorder::extension(double before, double after) {
  rows_.add(TableId::extensions, before, after);
}

namespace {

Table workers_table() {
  return {.group = "workers",
          .columns = {worker_column(), whole("commits", "Its commits"),
                      whole("steps", "Its logged local steps"),
                      whole("samples", "Its committed samples"),
                      real("computing", "Seconds in its committed windows"),
                      real("waiting", "Seconds waiting for the server, other workers or a core"),
                      real("transfer", "Seconds waiting for the network")}};
}

}  // namespace

void Recorder::workers(const WorkerTable& workers) {
  if (!timed_) return;
  int worker = 0;
  for (const WorkerRecord& record : workers.records()) {
    rows_.add(TableId::workers, worker++, record.commits, record.steps,
              record.cursor.position + record.borrowed_samples, record.seconds.computing,
              record.seconds.waiting, record.seconds.transfer);
  }
}

std::vector<Table> Recorder::tables() const {
  Table commits = commits_table();
  Table evals{
      .group = "evals",
      .columns = {whole("version", "The version of the centre that was evaluated"),
                  whole("samples", "Samples committed by then"), time_column(), wall_column()}};
  if (training_->has_tokens()) {
    commits.columns.push_back(whole("tokens", "Tokens that the steps' losses counted"));
    evals.columns.push_back(whole("tokens", "Tokens committed by then"));
  }
  if (training_->has_clients()) {
    commits.columns.push_back(whole("client", "The client, from 0", Column::Type::int32));
    commits.columns.push_back(whole("round", "The cohort that it was drawn with, from 0"));
  }
  if (training_->logs_rounds()) evals.columns.push_back(whole("rounds", "Rounds ended by then"));
  if (training_->peer) {
    evals.columns.push_back(since_format_2(
        real("consensus", "Mean squared distance of the peers' replicas from their mean")));
  }
  const auto only_if = [](bool wanted, Table table) { return wanted ? std::move(table) : Table{}; };
  return {with_metrics(commits, training_->rule_info.metrics),
          only_if(timed_, windows_table()),
          steps_table(),
          with_metrics(evals, training_->objective->info().metrics),
          only_if(training_->planar(), centre_path_table()),
          only_if(training_->planar(), worker_paths_table()),
          order_table(),
          extensions_table(),
          only_if(timed_, workers_table())};
}

}  // namespace parasol
