# shellcheck shell=sh disable=SC2034,SC2154
# Sourced by the launcher: finds the libtorch and the Python of an installed copy.

own_venv=${PARASOL_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/parasol/venv}

give_up() {
  printf 'parasol: %s\n' "$1" >&2
  exit "${2:-1}"
}

# Prints nothing unless the folder holds a libtorch. The headers tell, without loading it.
libtorch_version() {
  [ -f "$1/lib/libtorch_cpu.so" ] || return 0
  cat "$1/include/torch/headeronly/version.h" "$1/include/torch/csrc/api/include/torch/version.h" \
    2>/dev/null |
    awk '/^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) / { printf "%s%s", dot, $3; dot = "." }'
}

# Takes the folder if it holds the right libtorch. Remembers the first that holds another.
try_libtorch() {
  found=$(libtorch_version "$1")
  if [ "$found" = "$wanted_libtorch" ]; then
    libtorch=$(CDPATH='' cd -- "$1" && pwd)
    return 0
  fi
  [ -z "$found" ] || other=${other:-"$1 has $found"}
  return 1
}

try_venv() {
  [ -n "$1" ] || return 1
  for wheel in "$1"/lib/python3*/site-packages/torch; do
    try_libtorch "$wheel" && venv=$1 && return 0
  done
  return 1
}

# A choice that the user made is never passed over.
find_libtorch() {
  if [ -n "${PARASOL_LIBTORCH:-}" ]; then
    try_libtorch "$PARASOL_LIBTORCH" && return 0
    problem=${other:-"$PARASOL_LIBTORCH has no lib/libtorch_cpu.so with headers in include/"}
    fix="set PARASOL_LIBTORCH to that version's folder, or unset it and run 'parasol setup'"
    return 1
  fi
  # The wheel's copy lies beside PyTorch, in an environment's site-packages.
  if [ "${prefix##*/}" = parasol_lab ] && try_libtorch "$prefix/../torch"; then
    venv=${prefix%/lib*/python3*}
    return 0
  fi
  try_venv "$own_venv" && return 0
  problem=${other:-"$own_venv has none"}
  if [ -n "$other" ]; then
    fix="run 'parasol setup --force' to replace it, or set PARASOL_VENV to a new folder and run 'parasol setup'"
  else
    fix="run 'parasol setup' to download it, or set PARASOL_LIBTORCH to a folder with its lib/ and include/"
  fi
  [ -z "${PARASOL_VENV:-}" ] || return 1
  try_venv "${VIRTUAL_ENV:-}" || try_venv "${CONDA_PREFIX:-}" ||
    { [ -n "$built_libtorch" ] && try_libtorch "$built_libtorch"; }
}

# Sets libtorch and python, or else fails and sets problem and fix.
find_environment() {
  other='' venv='' built_libtorch='' built_python=''
  if [ -f "$prefix/lib/parasol/built-with" ]; then
    { read -r built_libtorch && read -r built_python; } <"$prefix/lib/parasol/built-with"
  fi
  if ! find_libtorch; then
    problem="Parasol $version needs libtorch $wanted_libtorch, and $problem"
    return 1
  fi
  python=${PARASOL_PYTHON:-}
  for candidate in "${venv:-$own_venv}/bin/python" "$built_python"; do
    [ -n "$python" ] || [ ! -x "$candidate" ] || python=$candidate
  done
  python=${python:-python3}
}
