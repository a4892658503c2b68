#include "experiments/config/device_settings.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "experiments/models/precision.hpp"
#include "experiments/plugins/loader.hpp"
#include "optimizers/devices/accelerator.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

/// Our kernels are built for this and later, and bfloat16 needs it too.
constexpr int least_capability = 80;

/// Empty for plain "cuda".
std::vector<int> numbers_in(const std::string& text, const char* setting, const char* forms) {
  std::vector<int> numbers;
  if (text == "cuda") return numbers;
  constexpr std::string_view prefix = "cuda:";
  const auto refusal = [&] {
    return InputError("{} cannot be '{}': give {}", setting, text, forms);
  };
  if (!text.starts_with(prefix)) throw refusal();
  for (const std::string& word : split(text, ',')) {
    const auto number = parse_integer(word.starts_with(prefix) ? word.substr(prefix.size()) : word);
    if (!number || *number < 0 || *number > 9999) throw refusal();
    if (std::ranges::count(numbers, *number) > 0) {
      throw InputError("{} names card {} twice: name it once, and its workers share it", setting,
                       *number);
    }
    numbers.push_back(static_cast<int>(*number));
  }
  return numbers;
}

std::string text_of(const std::vector<CardInfo>& cards) {
  std::vector<int> numbers;
  numbers.reserve(cards.size());
  for (const CardInfo& card : cards) numbers.push_back(card.number);
  return cards.empty() ? "cpu" : fmt::format("cuda:{}", fmt::join(numbers, ","));
}

std::optional<std::size_t> server_card_of(const std::string& text,
                                          const std::vector<CardInfo>& cards) {
  if (text == "cpu") return std::nullopt;
  constexpr const char* forms = "cpu, cuda or one card, as in cuda:0";
  const auto numbers = numbers_in(text, "server-device", forms);
  if (numbers.size() > 1) throw InputError("server-device cannot be '{}': give {}", text, forms);
  const auto found =
      numbers.empty() ? cards.begin() : std::ranges::find(cards, numbers[0], &CardInfo::number);
  if (found == cards.end()) {
    throw InputError("server-device {} is not among the devices, {}: add it to --devices", text,
                     text_of(cards));
  }
  return static_cast<std::size_t>(found - cards.begin());
}

/// Why the run's maths cannot move to a card; or null.
const char* bound_to_host(const Settings& settings) {
  if (settings.has("problem")) return "an analytic problem";
  return plugin_model(settings.text("model.name")) != nullptr ? "a plug-in's model" : nullptr;
}

bool can_use_cards() {
  try {
    load_accelerator();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

void resolve_precision(Resolver& resolver, bool on_cards) {
  const Settings& settings = resolver.settings();
  resolver.take("precision");
  if (settings.text("precision") != "bf16") return;
  if (const char* what = bound_to_host(settings)) {
    throw InputError("precision has no effect on {}: remove it", what);
  }
  if (!on_cards && !processor_has_bf16()) {
    throw InputError("this processor has no bfloat16 instructions: remove precision");
  }
}

}  // namespace

SettingGroup device_group() {
  return {.title = "Devices",
          .settings = {
              Setting::text("devices",
                            "cpu; cuda for all cards; some, as in cuda:0,2; or auto for the idle "
                            "ones; see 'parasol devices'")
                  .by_default("cpu"),
              Setting::text("server-device", "cpu, or one of the devices; by default the first"),
              Setting::flag("deterministic", "on cards, use only operators whose bits repeat"),
              Setting::text("precision", "of a training step's products; the weights stay float32")
                  .one_of({"float32", "bf16"})
                  .by_default("float32")}};
}

std::vector<CardInfo> choose_cards(const std::string& devices, const CardSurvey& survey) {
  std::vector<CardInfo> cards = survey.cards;
  if (devices == "auto") {
    std::erase_if(cards, [](const CardInfo& card) {
      return card.busy() || card.capability < least_capability;
    });
    return cards;
  }
  const auto numbers = numbers_in(devices, "devices", "cpu, cuda, auto or cards, as in cuda:0,2");
  if (cards.empty()) {
    throw InputError("devices {} needs a card, and {}: give --devices cpu or auto", devices,
                     survey.absence);
  }
  if (!numbers.empty()) cards.clear();
  for (const int number : numbers) {
    if (number >= std::ssize(survey.cards)) {
      throw InputError("there is no card {}, only {}: see 'parasol devices'", number,
                       text_of(survey.cards));
    }
    cards.push_back(survey.cards[static_cast<std::size_t>(number)]);
  }
  for (const CardInfo& card : cards) {
    if (card.capability >= least_capability) continue;
    throw InputError("cuda:{} ({}) is sm_{}, and this build needs sm_{} or later: leave it out",
                     card.number, card.name, card.capability, least_capability);
  }
  return cards;
}

void resolve_devices(Resolver& resolver) {
  Settings& settings = resolver.settings();
  resolver.take_all({"devices", "server-device", "deterministic"});
  const std::string asked = settings.text("devices");
  const char* obstacle = bound_to_host(settings);
  std::vector<CardInfo> cards;
  if (asked != "cpu" && (asked != "auto" || obstacle == nullptr)) {
    cards = choose_cards(asked, survey_cards());
  }
  if (!cards.empty() && obstacle != nullptr) {
    throw InputError("{} is computed on the processor: remove devices", obstacle);
  }
  if (asked == "auto" && !cards.empty() && !can_use_cards()) cards.clear();
  if (!cards.empty()) load_accelerator();
  settings.set("devices", text_of(cards));
  if (asked == "auto" && cards.empty() && settings.has("server-device") &&
      settings.text("server-device") == "cuda") {
    settings.erase("server-device");
  }
  if (settings.has("server-device")) server_card_of(settings.text("server-device"), cards);
  resolve_precision(resolver, !cards.empty());
}

DeviceMap device_map_of(const Settings& settings) {
  DeviceMap map{.deterministic = settings.flag("deterministic")};
  if (settings.text("devices") == "cpu") return map;
  map.cards = choose_cards(settings.text("devices"), survey_cards());
  map.server_card = server_card_of(settings.text_or("server-device", "cuda"), map.cards);
  return map;
}

void expect_devices(const std::string& devices) {
  if (devices != "cpu" && !survey_cards().cards.empty()) can_use_cards();
}

void change_devices(Given& given, const std::string& devices) {
  given["devices"] = devices;
  if (const auto server = given.find("server-device");
      server != given.end() && server->second != "cpu") {
    given.erase(server);
  }
}

}  // namespace parasol
