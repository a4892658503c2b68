#!/bin/sh
# Installed as bin/parasol. The program cannot even start without its libtorch, so this finds that
# first, or says how to get it.
# shellcheck source-path=SCRIPTDIR disable=SC2154
self=$(readlink -f "$0")
prefix=${self%/bin/*}
program=$prefix/lib/parasol/bin/parasol
if [ ! -x "$program" ]; then
  echo "parasol: $program is missing: move the whole installed folder, or link to its bin/parasol" >&2
  exit 1
fi
# shellcheck source=/dev/null
. "$prefix/lib/parasol/facts.sh"
# shellcheck source=find.sh
. "$prefix/lib/parasol/find.sh"

if [ "${1:-}" = setup ]; then
  shift
  # shellcheck source=setup.sh
  . "$prefix/lib/parasol/setup.sh"
fi

# For doctor, which would otherwise not get to speak.
report_and_exit() {
  printf 'Libraries\n  PROBLEM  %s\n           fix: %s\n\n' "$1" "$2"
  echo "Nothing else can be checked until that is mended."
  exit 1
}

if ! find_environment; then
  [ "${1:-}" != doctor ] || report_and_exit "$problem" "$fix"
  give_up "$problem: $fix"
fi
export PARASOL_LIBTORCH="$libtorch" PARASOL_PYTHON="$python"
export LD_LIBRARY_PATH="$libtorch/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

if [ "${1:-}" = doctor ]; then
  missing=$(ldd "$program" 2>/dev/null | awk '/=> not found/ && !seen[$1]++ { printf " %s", $1 }')
  [ -z "$missing" ] || report_and_exit "the loader cannot find$missing" \
    "for CUDA's, run 'parasol setup'; for others, apt-get install $debian_packages"
fi
exec "$program" "$@"
