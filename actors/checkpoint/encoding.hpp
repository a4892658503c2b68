// State and messages as CBOR, under the names that stored_names.hpp gives their fields.
// A field that is missing keeps its default, so older checkpoints still load.
// One that nothing reads is an error, so that no state is ever dropped unnoticed.
// Tensors stand in a list beside it, once each however many refer to them, so sharing survives.
//
// These templates are slow to compile: include them in source files only.
#pragma once

#include <array>
#include <stdexcept>
#include <unordered_map>

#include <c10/util/ScopeExit.h>
#include <nlohmann/json.hpp>

#include "actors/checkpoint/checkpoint.hpp"
#include "actors/checkpoint/stored_names.hpp"

namespace parasol::encoding {

struct TensorTable {
  std::vector<Tensor> tensors;
  std::unordered_map<const void*, std::size_t> places;
};

// The library's conversion functions take no context.
inline thread_local TensorTable table;

/// Whether the field was there.
template <class Field>
bool read(const nlohmann::json& in, const char* name, Field& field) {
  const auto found = in.find(name);
  if (found != in.end()) found->get_to(field);
  return found != in.end();
}

inline void check_all_read(const nlohmann::json& in, std::size_t fields, const char* type) {
  if (fields != in.size()) throw std::out_of_range(std::string("an unknown field of ") + type);
}

template <class Variant>
Variant blank_of_kind(std::size_t kind) {
  return [&]<std::size_t... each>(std::index_sequence<each...>) {
    return std::array{+[] { return Variant(std::in_place_index<each>); }...}.at(kind)();
  }(std::make_index_sequence<std::variant_size_v<Variant>>());
}

}  // namespace parasol::encoding

template <>
struct nlohmann::adl_serializer<at::Tensor> {
  static void to_json(nlohmann::json& out, const at::Tensor& tensor) {
    if (!tensor.defined()) return;
    auto& table = parasol::encoding::table;
    const auto [place, added] =
        table.places.try_emplace(tensor.unsafeGetTensorImpl(), table.tensors.size());
    if (added) table.tensors.push_back(tensor);
    out = place->second;
  }

  static void from_json(const nlohmann::json& in, at::Tensor& tensor) {
    const auto& tensors = parasol::encoding::table.tensors;
    tensor = in.is_null() ? at::Tensor() : tensors.at(in.get<std::size_t>());
  }
};

template <class... Kinds>
struct nlohmann::adl_serializer<std::variant<Kinds...>> {
  static void to_json(nlohmann::json& out, const std::variant<Kinds...>& variant) {
    out["kind"] = variant.index();
    std::visit([&](const auto& content) { out["message"] = content; }, variant);
  }

  static void from_json(const nlohmann::json& in, std::variant<Kinds...>& variant) {
    variant =
        parasol::encoding::blank_of_kind<std::variant<Kinds...>>(in.at("kind").get<std::size_t>());
    std::visit([&](auto& content) { in.at("message").get_to(content); }, variant);
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define PARASOL_WRITE_FIELD(name) out[encoding::stored_name(type, #name)] = value.name;
#define PARASOL_READ_FIELD(name) \
  fields += encoding::read(in, encoding::stored_name(type, #name), value.name) ? 1 : 0;
#define PARASOL_DECLARE_ENCODED(Type)                   \
  void to_json(nlohmann::json& out, const Type& value); \
  void from_json(const nlohmann::json& in, Type& value);
#define PARASOL_ENCODED(Type, ...)                                              \
  void to_json(nlohmann::json& out, const Type& value) {                        \
    constexpr std::string_view type = #Type;                                    \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(PARASOL_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                             \
  void from_json(const nlohmann::json& in, Type& value) {                       \
    constexpr std::string_view type = #Type;                                    \
    std::size_t fields = 0;                                                     \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(PARASOL_READ_FIELD, __VA_ARGS__))  \
    encoding::check_all_read(in, fields, #Type);                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace parasol {

PARASOL_DECLARE_ENCODED(Centre)
PARASOL_DECLARE_ENCODED(Trained)
PARASOL_DECLARE_ENCODED(Crash)
PARASOL_DECLARE_ENCODED(Pull)
PARASOL_DECLARE_ENCODED(Push)
PARASOL_DECLARE_ENCODED(Join)
PARASOL_DECLARE_ENCODED(Lost)
PARASOL_DECLARE_ENCODED(Due)
PARASOL_DECLARE_ENCODED(PeerMessage)
PARASOL_DECLARE_ENCODED(PeerEvent)
PARASOL_DECLARE_ENCODED(PeerStart)
PARASOL_DECLARE_ENCODED(Event)
PARASOL_DECLARE_ENCODED(StopReason)
PARASOL_DECLARE_ENCODED(Replica)
PARASOL_DECLARE_ENCODED(WorkerState)
PARASOL_DECLARE_ENCODED(ServerState)
PARASOL_DECLARE_ENCODED(Checkpoint)

}  // namespace parasol
