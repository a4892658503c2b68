#pragma once

// Rules, peers, compressors, aggregators and attacks in Python. Each joins the built-in ones under
// a short name. Only the Python process that hosts the engine can load one.

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "optimizers/compression/catalogue.hpp"
#include "optimizers/registry.hpp"
#include "optimizers/robust/catalogue.hpp"

namespace parasol {

struct PythonPart {
  /// With the name that it would like.
  std::variant<RuleInfo, CompressorInfo, AggregatorInfo, AttackInfo> info;
  /// FILE.py:NAME with an absolute path, or else the class of an object.
  std::string origin;
  std::string fingerprint;
};

/// The settings that may name one, each with the setting that keeps its origin.
struct PartSetting {
  const char* table;
  const char* name;
  const char* file;
};

inline constexpr PartSetting rule_part{"rule", "rule.name", "rule-file"};
inline constexpr PartSetting compression_part{"compression", "compression.name",
                                              "compression-file"};
/// In the order of PythonPart::info.
inline constexpr std::array part_settings{
    rule_part, compression_part, PartSetting{"aggregator", "aggregator.name", "aggregator-file"},
    PartSetting{"attack", "attack.name", "attack-file"}};

/// Whether that is the `name` of one of them.
bool names_part(std::string_view setting);

/// Call it before any thread runs. `load` takes FILE.py:NAME, and throws InputError.
void set_part_loader(std::function<PythonPart(const std::string&)> load);

/// Returns the name that it gets, which is another if its own is taken.
std::string add_part(PythonPart part);

bool names_python_object(std::string_view text);

/// For FILE.py:NAME, the name of that part, which is loaded once. Any other text stays as it is.
/// Throws InputError or NeedsPython.
std::string part_name(const PartSetting& kind, const std::string& text);

/// For a stored run: loads it under that name, unless a part of Python's has the name already.
void load_part_as(const PartSetting& kind, const std::string& origin, const std::string& name);

/// Null if none of Python's has that name.
const PythonPart* python_part(const PartSetting& kind, const std::string& name);

}  // namespace parasol
