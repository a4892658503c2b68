#include "experiments/runs/launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include <fmt/ranges.h>

#include "actors/distributed/member.hpp"
#include "data/files/run_lock.hpp"
#include "data/files/shared_file.hpp"
#include "experiments/runs/provenance.hpp"
#include "experiments/runs/rank_cores.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/runtime/environment.hpp"

namespace parasol {
namespace {

constexpr std::string_view refused = "refused ";
constexpr std::string_view ended = "ended";

std::string variable(const char* name) { return environment(name).value_or(""); }

int number(const char* name) {
  const auto value = parse_integer(variable(name));
  if (!value || *value < 0 || *value > 1'000'000) {
    throw InputError("the launcher's {} is '{}': mend it, or set PARASOL_LAUNCHER=none", name,
                     variable(name));
  }
  return static_cast<int>(*value);
}

/// What is typed into the shell of `srun -n 4 --pty bash` runs in task 0 alone. The tasks of an
/// srun that is typed there inherit SLURM_PTY_PORT, but no terminal.
bool is_in_srun_shell() {
  if (variable("SLURM_PTY_PORT").empty() || number("SLURM_PROCID") != 0) return false;
  const std::string task = variable("SLURM_TASK_PID");
  if (task == std::to_string(getpid())) return false;
  std::error_code unknown;
  const auto input = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/0", task), unknown);
  return unknown || input.parent_path() == "/dev/pts";
}

/// A launcher inside another's job comes first, since it inherits that one's variables.
std::optional<Launched> read_environment() {
  if (!variable("TORCHELASTIC_RUN_ID").empty()) {
    // The launcher's own store has MASTER_PORT.
    return Launched{"torchrun",
                    "TORCHELASTIC_RUN_ID",
                    number("RANK"),
                    number("WORLD_SIZE"),
                    number("LOCAL_WORLD_SIZE"),
                    variable("TORCHELASTIC_RUN_ID") + ' ' + variable("MASTER_PORT") + ' ' +
                        variable("TORCHELASTIC_RESTART_COUNT"),
                    Address{variable("MASTER_ADDR"), number("MASTER_PORT") + 1}};
  }
  if (!variable("OMPI_COMM_WORLD_SIZE").empty()) {
    return Launched{"mpirun",
                    "OMPI_COMM_WORLD_SIZE",
                    number("OMPI_COMM_WORLD_RANK"),
                    number("OMPI_COMM_WORLD_SIZE"),
                    number("OMPI_COMM_WORLD_LOCAL_SIZE"),
                    variable("PMIX_NAMESPACE")};
  }
  if (!variable("MPI_LOCALNRANKS").empty()) {
    return Launched{"mpirun",           "MPI_LOCALNRANKS",         number("PMI_RANK"),
                    number("PMI_SIZE"), number("MPI_LOCALNRANKS"), variable("SLURM_JOB_ID")};
  }
  // A batch script has SLURM_NTASKS too, but only a step has started that many.
  if (!variable("SLURM_STEP_NUM_TASKS").empty() && !is_in_srun_shell()) {
    const int size = number("SLURM_STEP_NUM_TASKS");
    const int machines = std::max(1, number("SLURM_STEP_NUM_NODES"));
    const std::string here = variable("SLURM_GTIDS");
    const int local_size = here.empty() ? (size + machines - 1) / machines
                                        : 1 + static_cast<int>(std::ranges::count(here, ','));
    return Launched{"srun",
                    "SLURM_STEP_NUM_TASKS",
                    number("SLURM_PROCID"),
                    size,
                    local_size,
                    variable("SLURM_JOB_ID") + '.' + variable("SLURM_STEP_ID")};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Launched> Launched::detect() {
  if (variable("PARASOL_LAUNCHER") == "none") return std::nullopt;
  auto launched = read_environment();
  return launched && launched->size > 1 ? launched : std::nullopt;
}

void Launched::add_settings(RawConfig& given) const {
  for (const char* name : {"nodes", "local-nodes"}) {
    if (!given.contains(name)) continue;
    throw InputError("{} has started {} processes: remove {}, or set PARASOL_LAUNCHER=none",
                     launcher, size, name);
  }
  // Ranks that were given different settings are not one run, and must not pass for one.
  RawConfig shared = given;
  for (const char* own : {"threads", "advertise", "certs", "quiet"}) shared.erase(own);
  given["token"] = hash_text(fmt::format("{} {}", job, shared));
  given["nodes"] = std::to_string(size - 1);
  given.try_emplace("head-trains", "true");
  if (local_size < size) {
    given.try_emplace("listen", Address{"0.0.0.0", meeting_point ? meeting_point->port : 0}.text());
  }
  given.try_emplace("threads", std::to_string(cores_of_rank(marker, local_size)));
}

std::optional<Address> Launched::head_address(const RawConfig& given) const {
  if (!given.contains("listen")) return std::nullopt;
  Address listening = Address::parse(given.at("listen"));
  if (listening.port == 0) return std::nullopt;
  if (!listening.is_wildcard()) return listening;
  return meeting_point ? std::optional(Address{meeting_point->host, listening.port}) : std::nullopt;
}

Rendezvous::Rendezvous(const std::filesystem::path& run, std::string token)
    : path_(beside(run, ".head")), token_(std::move(token)) {}

Rendezvous::~Rendezvous() {
  std::error_code ignored;
  if (written_) std::filesystem::remove(path_, ignored);
}

void Rendezvous::write(const std::string& line) {
  write_atomically(path_, fmt::format("{}\n{}\n", hash_text(token_), line));
  written_ = true;
}

void Rendezvous::announce(const Address& address) { write(address.text()); }

void Rendezvous::announce_refusal(const std::string& reason) {
  write_last(std::string(refused) + reason);
}

void Rendezvous::announce_end() { write_last(std::string(ended)); }

void Rendezvous::write_last(const std::string& line) {
  // It may be that of the live run which is the reason.
  if (RunLock::holder(path_.parent_path() / path_.stem())) return;
  try {
    write(line);
  } catch (const std::runtime_error&) {
    return;
  }
  std::this_thread::sleep_for(std::chrono::seconds(3));
}

std::optional<Address> Rendezvous::read() const {
  std::istringstream file(read_shared_file(path_).value_or(""));
  std::string owner;
  std::string line;
  if (!std::getline(file, owner) || !std::getline(file, line) || owner != hash_text(token_)) {
    return std::nullopt;
  }
  if (line.starts_with(refused)) throw InputError("rank 0 says: {}", line.substr(refused.size()));
  if (line == ended) throw EarlyStop{{.status = Status::finished}};
  return Address::parse(line);
}

}  // namespace parasol
