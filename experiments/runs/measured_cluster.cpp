#include "experiments/runs/measured_cluster.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include <ATen/ops/tensor.h>

#include "data/datasets/dataset.hpp"
#include "data/files/shared_file.hpp"
#include "data/readers/csv.hpp"
#include "data/readers/text_file.hpp"
#include "data/runfile/run_reader.hpp"
#include "experiments/config/resolve.hpp"
#include "experiments/config/toml_settings.hpp"
#include "experiments/migration/stored_config.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

constexpr std::size_t largest_csv = std::size_t{64} << 20U;
constexpr double longest_step = 1e6;

struct StepTable {
  std::vector<CsvRow> rows;
  std::vector<std::string> header;

  std::optional<std::size_t> column(std::string_view name) const {
    const auto found = std::ranges::find(header, name);
    if (found == header.end()) return std::nullopt;
    return static_cast<std::size_t>(found - header.begin());
  }
};

/// The header is the first row with a cell `seconds`, under the separator that splits it most.
StepTable find_table(const std::string& text, const std::string& source) {
  StepTable best;
  for (const char separator : {',', ';', '\t', '|'}) {
    auto rows = split_csv(text, separator);
    const auto header = std::ranges::find_if(rows, [](const CsvRow& row) {
      return std::ranges::count(row.cells, "seconds", lowercase) > 0;
    });
    if (header == rows.end() || header->cells.size() <= best.header.size()) continue;
    best = {.rows = {header + 1, rows.end()}, .header = header->cells};
  }
  if (best.rows.empty()) {
    throw InputError("{} has no step times: give a header 'worker,seconds' and a row per step",
                     source);
  }
  for (auto& name : best.header) name = lowercase(name);
  for (const char* name : {"seconds", "worker"}) {
    if (std::ranges::count(best.header, name) > 1) {
      throw InputError("{} has two columns called {}: rename one", source, name);
    }
  }
  return best;
}

double parse_seconds(std::string cell, const std::string& where) {
  // Nobody groups the thousands of a step time, but 1,250 could still be read two ways.
  const auto comma = cell.find(',');
  if (comma != std::string::npos && cell.size() - comma == 4 && !cell.starts_with('0') &&
      cell.find_first_not_of("0123456789,") == std::string::npos) {
    throw InputError("{}: the comma in '{}' is ambiguous: write a decimal point", where, cell);
  }
  std::string plain = cell;
  std::ranges::replace(plain, ',', '.');
  const auto seconds = parse_real(plain);
  if (!seconds || *seconds <= 0 || *seconds > longest_step) {
    throw InputError("{}: '{}' is no step time: give seconds above 0 and up to {}", where, cell,
                     longest_step);
  }
  return *seconds;
}

MeasuredCluster from_run(const RunReader& run, std::int64_t batch_size) {
  const std::string path = run.path().string();
  if (!run.has("windows")) {
    throw InputError("{} is a replay, which measures nothing: use the original run", path);
  }
  const Settings original = resolve(stored_config(run));
  if (original.text_or("cluster.server-queue", "") == "shared") {
    throw InputError(
        "{} had a shared server, whose times no trace of steps holds: give its cluster settings "
        "in place of cluster.from",
        path);
  }
  const auto commits = run.columns("commits", {"steps", "samples"});
  const auto windows = run.columns("windows", {"worker", "computing", "slowed"});
  const int gradients = registered_rules().at(original.text("rule.name")).gradients_per_step;

  MeasuredCluster measured;
  measured.task = task_of(original);
  measured.traces.resize(static_cast<std::size_t>(original.integer("workers")));
  for (std::size_t row = 0; row < windows[0].size(); ++row) {
    const double scale = static_cast<double>(batch_size) / commits[1].at(row) / gradients;
    const StepTime step{.busy = (windows[1][row] - windows[2][row]) * scale,
                        .slowed = windows[2][row] * scale};
    auto& trace = measured.traces.at(static_cast<std::size_t>(windows[0][row]));
    trace.insert(trace.end(), static_cast<std::size_t>(commits[0].at(row)), step);
  }
  const auto silent = std::ranges::find_if(measured.traces, &std::vector<StepTime>::empty);
  if (silent != measured.traces.end()) {
    throw InputError("{} logs no window of worker {}: measure a longer run, with log-every 1", path,
                     silent - measured.traces.begin());
  }

  for (const char* name : {"workers", "cluster.cores", "cluster.latency", "cluster.bandwidth",
                           "cluster.upload", "cluster.download", "cluster.server-time"}) {
    if (original.has(name)) measured.defaults[name] = original.values().at(name);
  }
  if (original.text("clock") == "real") {
    measured.defaults["cluster.cores"] = run.has_attribute("node_threads")
                                             ? static_cast<std::int64_t>(run.number("node_threads"))
                                             : original.integer("threads");
  }
  if (run.has_attribute("server_seconds_per_commit")) {
    // The setting is for the whole vector, and shards on other nodes worked side by side.
    const double shards = run.has_attribute("node_threads") ? original.real("servers") : 1;
    measured.defaults["cluster.server-time"] = shards * run.number("server_seconds_per_commit");
  }
  return measured;
}

}  // namespace

std::string MeasuredCluster::hash() const {
  std::vector<double> numbers;
  for (const auto& trace : traces) {
    numbers.push_back(static_cast<double>(trace.size()));
    for (const StepTime& step : trace) numbers.insert(numbers.end(), {step.busy, step.slowed});
  }
  return hash_tensors({at::tensor(numbers, at::kDouble)});
}

MeasuredCluster parse_step_times(const std::string& text, const std::string& source) {
  const StepTable table = find_table(text, source);
  const std::size_t seconds_column = table.column("seconds").value_or(0);
  const auto worker_column = table.column("worker");
  if (!worker_column && std::ranges::count(table.header, "") + 1 < std::ssize(table.header)) {
    throw InputError(
        "{} has several columns but none called worker: rename it, or keep only seconds", source);
  }
  std::map<std::int64_t, std::vector<StepTime>> by_worker;
  for (CsvRow row : table.rows) {
    const std::string where = fmt::format("{}, line {}", source, row.line);
    while (row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.size() > table.header.size()) {
      throw InputError("{}: more cells than the header has: write decimals with a point", where);
    }
    row.cells.resize(table.header.size());
    const auto worker = worker_column ? parse_integer(row.cells[*worker_column]) : 0;
    if (!worker || *worker < 0) {
      throw InputError("{}: '{}' is no worker: give its number, or remove the row", where,
                       row.cells[worker_column.value_or(0)]);
    }
    by_worker[*worker].push_back({.busy = parse_seconds(row.cells[seconds_column], where)});
  }
  MeasuredCluster measured;
  for (auto& [worker, trace] : by_worker) {
    if (worker != std::ssize(measured.traces)) {
      throw InputError("{} has no row for worker {}: number the workers from 0, without gaps",
                       source, measured.traces.size());
    }
    measured.traces.push_back(std::move(trace));
  }
  if (worker_column) measured.defaults["workers"] = std::ssize(measured.traces);
  return measured;
}

MeasuredCluster read_measured_cluster(const std::filesystem::path& path, std::int64_t batch_size) {
  if (read_shared_file(path, 4) == "\x89HDF") return from_run(RunReader(path), batch_size);
  return parse_step_times(read_text_file(path, largest_csv), path.string());
}

}  // namespace parasol
