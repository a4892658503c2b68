#include "data/files/process_mark.hpp"

#include <unistd.h>

#include <array>
#include <fstream>

#include <fmt/format.h>

namespace parasol {

ProcessMark ProcessMark::own() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return {.process = getpid(), .host = name.data()};
}

ProcessMark ProcessMark::read(std::istream& text) {
  ProcessMark mark;
  text >> mark.process >> mark.host;
  return mark;
}

std::string ProcessMark::text() const { return fmt::format("{} {}", process, host); }

bool ProcessMark::may_be_alive() const {
  if (process <= 0) return false;
  if (host != own().host) return true;
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process)), status);
  return !status.empty() && status.find(") Z ") == std::string::npos;
}

}  // namespace parasol
