#include "data/files/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "data/files/atomic_file.hpp"
#include "optimizers/input_error.hpp"

namespace parasol {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const auto failure = [&] {
    return InputError("cannot read {}: {}; check the path", path.string(), std::strerror(errno));
  };
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts{};
  if (file.get() < 0 || fstat(file.get(), &facts) != 0) throw failure();
  if (!S_ISREG(facts.st_mode)) {
    throw InputError("{} is not a plain file: check the path", path.string());
  }
  size_ = static_cast<std::size_t>(facts.st_size);
  if (size_ == 0) throw InputError("{} is empty: save or copy it again", path.string());
  start_ = mmap(nullptr, size_, PROT_READ, MAP_SHARED, file.get(), 0);
  if (start_ == MAP_FAILED) throw failure();
}

MappedFile::~MappedFile() { munmap(start_, size_); }

}  // namespace parasol
