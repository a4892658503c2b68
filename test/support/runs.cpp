#include "test/support/runs.hpp"

#include <algorithm>
#include <bit>
#include <chrono>
#include <csignal>
#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "experiments/runs/provenance.hpp"

namespace parasol::testing {

namespace fs = std::filesystem;

Scratch::Scratch() : path_(fs::temp_directory_path() / ("parasol-test-" + new_run_id())) {
  fs::create_directory(path_);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Scratch::dataset(int examples) const {
  const fs::path folder = path_ / ("data" + std::to_string(examples));
  fs::create_directory(folder);
  std::minstd_rand random(static_cast<unsigned>(examples));
  for (const std::string split : {"train", "t10k"}) {
    std::string images;
    std::string labels;
    for (int example = 0; example < examples; ++example) {
      labels += static_cast<char>(example % 3);
      for (int pixel = 0; pixel < 16; ++pixel) {
        images += static_cast<char>(random() % 128 + (pixel % 3 == example % 3 ? 127 : 0));
      }
    }
    write_file(folder / (split + "-images-idx3-ubyte"), idx_bytes(8, {examples, 4, 4}, images));
    write_file(folder / (split + "-labels-idx1-ubyte"), idx_bytes(8, {examples}, labels));
  }
  return folder.string();
}

void write_file(const fs::path& path, const std::string& bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string idx_bytes(char type, const std::vector<int>& shape, const std::string& elements) {
  std::string bytes{0, 0, type, static_cast<char>(shape.size())};
  for (const int extent : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + elements;
}

RawConfig operator+(RawConfig base, const RawConfig& changes) {
  for (const auto& [name, text] : changes) base[name] = text;
  return base;
}

RawConfig uneven_parts(const Scratch& scratch) {
  return {{"data.name", scratch.dataset(92)},
          {"workers", "3"},
          {"data.shares", "10,10,3"},
          {"batch-size", "4"},
          {"retire", "true"},
          {"cluster.speeds", "5,1,1"}};
}

void spy_on_gradients(Training& training, std::function<void(const Batch&)> before_gradient) {
  training.objective =
      std::make_shared<SpiedObjective>(training.objective, std::move(before_gradient));
}

Outcome train(const RawConfig& given, const fs::path& path,
              const std::function<void(Training&)>& adjust) {
  PreparedRun run = prepare_run(given, {.path = path, .force = true});
  adjust(run.experiment.training);
  return run.execute();
}

Outcome train_with_interruptions(const RawConfig& given, const fs::path& path, int gradients,
                                 int& interruptions) {
  PreparedRun run = prepare_run(given, {.path = path, .force = true});
  while (true) {
    std::atomic<int> taken = 0;
    std::atomic<int> looks_since = 0;
    // Holds gradients back until the signal has been acted on, or a small run would be over first.
    spy_on_gradients(run.experiment.training, [&](const Batch&) {
      if (++taken <= gradients) return;
      while (looks_since == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
    std::atomic<bool> signalled = false;
    const Outcome outcome =
        run.execute({.pending_signal = [&] { return (signalled = taken > gradients) ? SIGINT : 0; },
                     .on_progress = [&](const Report&) { looks_since += signalled ? 1 : 0; }});
    if (outcome.stop.status != Status::interrupted) return outcome;
    ++interruptions;
    run = std::get<PreparedRun>(prepare_resume(path, {}));
  }
}

Outcome replay(const fs::path& original, const fs::path& path, const RawConfig& changes) {
  return prepare_replay(original, changes, {.path = path, .force = true}).execute();
}

std::vector<std::string> differences(const fs::path& a, const fs::path& b,
                                     const std::vector<std::string>& groups) {
  const RunReader first(a);
  const RunReader second(b);
  const auto bits = [](double number) { return std::bit_cast<std::uint64_t>(number); };
  std::vector<std::string> names;
  for (const auto& group : groups) {
    for (const auto& name : first.datasets(group)) {
      if (!name.ends_with("wall_time") &&
          !std::ranges::equal(first.column(name), second.column(name), {}, bits, bits)) {
        names.push_back(name);
      }
    }
  }
  return names;
}

}  // namespace parasol::testing
