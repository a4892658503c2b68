#include "data/readers/zip_archive.hpp"

#include <zip.h>

#include "data/files/atomic_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {
namespace {

std::string describe(int code) {
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  std::string text = zip_error_strerror(&error);
  zip_error_fini(&error);
  return text;
}

InputError damaged(const std::string& source, std::string_view cause) {
  return InputError("{} is cut short or damaged ({}): save or copy it again", source, cause);
}

}  // namespace

std::size_t ZipArchive::Member::read_some(void* out, std::size_t count) {
  const zip_int64_t got = zip_fread(file_.get(), out, count);
  if (got < 0) throw damaged(source_, zip_file_strerror(file_.get()));
  return static_cast<std::size_t>(got);
}

void ZipArchive::Member::read(void* out, std::size_t count) {
  for (std::size_t done = 0; done < count;) {
    const std::size_t got = read_some(static_cast<char*>(out) + done, count - done);
    if (got == 0) throw damaged(source_, "it ends early");
    done += got;
  }
}

void ZipArchive::Member::finish() {
  if (char spare = 0; read_some(&spare, 1) != 0) throw damaged(source_, "it is too long");
}

ZipArchive::ZipArchive(const std::filesystem::path& path) : path_(path.string()) {
  int code = 0;
  zip_t* archive = zip_open(path.c_str(), ZIP_RDONLY, &code);
  if (archive == nullptr) throw damaged(path_, describe(code));
  archive_ = {archive, zip_discard};
}

std::vector<std::string> ZipArchive::names() const {
  std::vector<std::string> found;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive_.get(), 0); ++index) {
    const char* name = zip_get_name(archive_.get(), static_cast<zip_uint64_t>(index), 0);
    if (name == nullptr) throw damaged(path_, zip_strerror(archive_.get()));
    found.emplace_back(name);
  }
  return found;
}

ZipArchive::Member ZipArchive::open(const std::string& name) const {
  Member member;
  member.source_ = fmt::format("{} in {}", name, path_);
  zip_stat_t facts;
  zip_file_t* file = zip_stat(archive_.get(), name.c_str(), 0, &facts) == 0
                         ? zip_fopen(archive_.get(), name.c_str(), 0)
                         : nullptr;
  if (file == nullptr) throw damaged(member.source_, zip_strerror(archive_.get()));
  member.file_ = {file, zip_fclose};
  member.size_ = facts.size;
  return member;
}

void write_zip(const std::filesystem::path& path,
               const std::map<std::string, std::string>& members) {
  int code = 0;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code), zip_discard);
  if (!archive) throw write_error(path, describe(code));
  const auto failure = [&] { return write_error(path, zip_strerror(archive.get())); };
  for (const auto& [name, bytes] : members) {
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, 0);
    if (index < 0) {
      zip_source_free(source);
      throw failure();
    }
    zip_set_file_compression(archive.get(), static_cast<zip_uint64_t>(index), ZIP_CM_STORE, 0);
  }
  if (zip_close(archive.get()) != 0) throw failure();
  // Closing has freed it.
  std::ignore = archive.release();
}

}  // namespace parasol
