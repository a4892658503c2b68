// A new file gets the lowest free descriptor. With a standard stream closed, a run file could get
// that number, and then the text meant for the stream.

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <initializer_list>

namespace {

__attribute__((constructor(101))) void open_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) >= 0 || errno != EBADF) continue;
    // Child processes inherit it.
    if (open("/dev/null", O_RDWR) != stream) _exit(1);
  }
}

}  // namespace
