#include "data/readers/leaf.hpp"

#include <algorithm>
#include <map>

#include <ATen/ops/full_like.h>
#include <ATen/ops/tensor.h>
#include <nlohmann/json.hpp>

#include "data/readers/npy.hpp"
#include "data/readers/text_file.hpp"
#include "optimizers/input_error.hpp"
#include "optimizers/settings/spelling.hpp"

namespace parasol {
namespace {

using Json = nlohmann::json;
using Paths = std::vector<std::filesystem::path>;

constexpr std::size_t largest_json = std::size_t{1} << 32U;

Paths json_files_in(const std::filesystem::path& folder) {
  Paths found;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = lowercase(entry.path().filename().string());
    if (name.ends_with(".json") && !name.starts_with('.')) found.push_back(entry.path());
  }
  std::ranges::sort(found);
  return found;
}

Json parse_json_file(const std::filesystem::path& path) {
  try {
    return Json::parse(read_text_file(path, largest_json));
  } catch (const Json::exception& error) {
    const std::string_view text = error.what();
    const std::string_view cause = text.substr(text.find(' ') + 1);
    throw InputError("{} is not valid JSON ({}): write it again", path.string(),
                     cause.substr(0, cause.find("; last read")));
  }
}

/// The x or the y of all examples. Each is like the first: a text, or numbers of one shape.
template <class Number>
class LeafValues {
 public:
  /// False if it is not.
  bool add(const Json& value) {
    if (rows_++ == 0) {
      for (const Json* part = &value; part->is_array() && !part->empty(); part = &part->front())
        shape_.push_back(std::ssize(*part));
    }
    if (!value.is_string())
      return texts_.empty() && shape_.size() < most_dimensions && take(value, 0);
    texts_.push_back(value.get<std::string>());
    return numbers_.empty();
  }

  const std::vector<std::string>& texts() const { return texts_; }

  Tensor tensor() const {
    Shape shape = shape_;
    shape.insert(shape.begin(), rows_);
    return at::tensor(numbers_, c10::CppTypeToScalarType<Number>::value).view(shape);
  }

 private:
  bool take(const Json& value, std::size_t axis) {
    if (axis < shape_.size()) {
      return value.is_array() && std::ssize(value) == shape_[axis] &&
             std::all_of(value.begin(), value.end(),
                         [&](const Json& part) { return take(part, axis + 1); });
    }
    if (!value.is_number() && !value.is_boolean()) return false;
    numbers_.push_back(value.is_number() ? value.get<Number>() : Number(value.get<bool>()));
    return true;
  }

  std::int64_t rows_ = 0;
  Shape shape_;
  std::vector<Number> numbers_;
  std::vector<std::string> texts_;
};

class LeafReader {
 public:
  void add_file(const std::filesystem::path& path) {
    const Json file = parse_json_file(path);
    const auto users = file.find("user_data");
    if (users == file.end() || !users->is_object()) {
      throw InputError(R"({} is not LEAF's JSON: give it "user_data", with x and y for each user)",
                       path.string());
    }
    for (const auto& user : users->items())
      add_user(user.key(), user.value(), fmt::format("user {:?} in {}", user.key(), path.string()));
    check_listed_users(file, *users, path.string());
  }

  /// `source` is for messages.
  Split split(const std::string& source) const {
    if (clients_.empty()) throw InputError("{} has no examples: check the path", source);
    Array x{.name = "x", .origin = "x in " + source, .values = {}};
    Array y = array_of_words(y_.texts());
    if (!x_.texts().empty()) {
      read_characters(x, y, source);
    } else {
      x.values = x_.tensor();
      if (y.words.empty()) y.values = labels();
    }
    y.name = "y";
    y.origin = "y in " + source;
    Array ids{.name = "", .origin = "the users in " + source, .values = at::tensor(clients_)};
    ids.words.resize(numbers_.size());
    for (const auto& [name, number] : numbers_) ids.words[number] = name;
    return {.inputs = {x}, .targets = {y}, .clients = ids};
  }

 private:
  void add_user(const std::string& name, const Json& user, const std::string& origin) {
    const auto x = user.find("x");
    const auto y = user.find("y");
    if (x == user.end() || y == user.end() || !x->is_array() || !y->is_array() ||
        x->size() != y->size()) {
      throw InputError("{} needs lists x and y of one length: correct it", origin);
    }
    for (std::size_t row = 0; row < x->size(); ++row) {
      if (const bool has_x = x_.add((*x)[row]); !has_x || !y_.add((*y)[row])) {
        throw InputError(
            "{} of row {} of {} is not a text, or numbers in the shape of the first example's: "
            "correct it, or load the data in a parasol.Task",
            has_x ? 'y' : 'x', row, origin);
      }
      clients_.push_back(numbers_.try_emplace(name, std::ssize(numbers_)).first->second);
    }
  }

  /// These lists only repeat what user_data holds, so a difference means that some was lost.
  static void check_listed_users(const Json& file, const Json& users, const std::string& source) {
    const auto names = file.find("users");
    const auto counts = file.find("num_samples");
    if (names == file.end()) return;
    bool agree = names->is_array() && names->size() == users.size() &&
                 (counts == file.end() || (counts->is_array() && counts->size() == users.size()));
    for (std::size_t i = 0; agree && i < names->size(); ++i) {
      const Json& name = (*names)[i];
      const auto user = name.is_structured() ? users.end()
                        : name.is_string()   ? users.find(name.get<std::string>())
                                             : users.find(name.dump());
      agree = user != users.end() && (counts == file.end() || (*counts)[i] == user->at("y").size());
    }
    if (!agree) {
      throw InputError("users or num_samples in {} disagree with its user_data: write it again",
                       source);
    }
  }

  /// JSON has one type of number, and some writers give classes as 3.0.
  Tensor labels() const {
    const Tensor all = y_.tensor();
    const Tensor whole = all.to(at::kLong);
    return whole.to(at::kDouble).equal(all) ? whole : all;
  }

  /// Shakespeare: y is the character after x. As in LEAF, only that one counts.
  void read_characters(Array& x, Array& y, const std::string& source) const {
    const auto& texts = x_.texts();
    const auto length = std::ssize(texts.front());
    const auto all_have = [](const std::vector<std::string>& words, std::int64_t size) {
      return size > 0 && !words.empty() &&
             std::ranges::all_of(words, [&](const auto& word) { return std::ssize(word) == size; });
    };
    if (!all_have(texts, length) || !all_have(y_.texts(), 1)) {
      throw InputError(
          "x in {} holds texts, but not of one length with the next character as y: load the data "
          "in a parasol.Task",
          source);
    }
    const auto bytes_of = [](const std::vector<std::string>& words) {
      std::vector<std::uint8_t> bytes;
      for (const std::string& word : words) bytes.insert(bytes.end(), word.begin(), word.end());
      return at::tensor(bytes).to(at::kShort);
    };
    x.values = bytes_of(texts).view({-1, length});
    y = {.name = "", .origin = "", .values = at::full_like(x.values, ignored_label)};
    y.values.select(1, length - 1).copy_(bytes_of(y_.texts()));
  }

  LeafValues<float> x_;
  LeafValues<double> y_;
  std::map<std::string, std::int64_t> numbers_;
  std::vector<std::int64_t> clients_;
};

}  // namespace

std::optional<LeafFiles> find_leaf_files(const std::filesystem::path& folder) {
  LeafFiles files{.train = json_files_in(folder / "train"), .test = json_files_in(folder / "test")};
  if (!files.train.empty()) {
    for (const char* name : {"val", "valid", "validation"})
      std::ranges::copy(json_files_in(folder / name), std::back_inserter(files.validation));
    return files;
  }
  const Paths own = json_files_in(folder);
  if (own.empty()) return std::nullopt;
  files = {};
  for (const auto& path : own) {
    const std::string name = lowercase(path.stem().string());
    const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
    (has("train") != has("test")   ? (has("train") ? files.train : files.test)
     : has("val") && !has("train") ? files.validation
                                   : files.undivided)
        .push_back(path);
  }
  if (!files.undivided.empty() && files.undivided.size() < own.size()) {
    throw InputError("{} does not show which set it belongs to: put it in a folder train or test",
                     files.undivided.front().string());
  }
  return files;
}

Dataset read_leaf(const LeafFiles& files, Allowance& allowance) {
  Dataset data{.undivided = !files.undivided.empty()};
  const auto read = [&](const Paths& paths) {
    if (paths.empty()) return Split();
    LeafReader reader;
    for (const auto& path : paths) {
      std::error_code error;
      const auto bytes = std::filesystem::file_size(path, error);
      if (!error) allowance.spend(static_cast<double>(bytes), path.string());
      reader.add_file(data.files.emplace_back(path));
    }
    return reader.split((paths.size() == 1 ? paths.front() : paths.front().parent_path()).string());
  };
  data.train = read(data.undivided ? files.undivided : files.train);
  data.test = read(files.test);
  data.validation = read(files.validation);
  return data;
}

}  // namespace parasol
