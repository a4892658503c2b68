# shellcheck shell=bash
# Sourced by the other scripts: says what is missing, and installs it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${PARASOL_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/parasol/venv}
python=$venv/bin/python

debian_packages=(
  g++ cmake ninja-build ccache mold pkg-config python3 python3-venv python3-dev
  libcaf-dev libhdf5-dev libboost-program-options-dev libtomlplusplus-dev libfmt-dev
  nlohmann-json3-dev zlib1g-dev libxxhash-dev catch2 librapidcheck-dev dataset-fashion-mnist
  libssl-dev libzip-dev libbenchmark-dev bible-kjv bible-kjv-text
)

say() { printf '==> %s\n' "$*" >&2; }

give_up() {
  printf 'error: %s\n' "$1" >&2
  printf '  %s\n' "${@:2}" >&2
  exit 1
}

install_system_packages() {
  [[ -z ${PARASOL_NO_APT:-} ]] || return 0
  local by_hand="Install them, or their equivalents, and run this again with PARASOL_NO_APT=1."
  command -v dpkg-query >/dev/null && command -v apt-get >/dev/null ||
    give_up "this system has no apt. Parasol needs what these Debian packages hold:" \
      "${debian_packages[*]}" "$by_hand"

  local missing=() package
  for package in "${debian_packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "About to install Debian packages: ${missing[*]}"
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  if ((EUID != 0)); then
    command -v sudo >/dev/null && sudo true ||
      give_up "these packages are missing, and installing them needs root or sudo:" \
        "${missing[*]}" "Ask for: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  # One broken source makes the update fail, though ours may be fine.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
    give_up "apt could not install:" "${missing[*]}" "$by_hand"
}

create_venv() {
  "$python" -m pip --version >/dev/null 2>&1 && return 0
  say "About to create a Python environment in $venv"
  local candidate
  for candidate in python3 /usr/bin/python3; do
    "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null &&
      "$candidate" -m venv "$venv" && return 0
  done
  give_up "cannot create $venv. Missing:" "Python 3.11 or later, with its venv module"
}

# install_python_packages FILE NOTE. A copy of the file in the environment marks it as installed.
install_python_packages() {
  local wanted=$root/scripts/$1 installed=$venv/parasol-$1
  create_venv
  cmp -s "$wanted" "$installed" && return 0
  local packages
  packages=$(grep -v '^#' "$wanted" | paste -sd ' ')
  say "About to install into $venv, unless already there ($2): $packages"
  "$python" -m pip install --quiet --no-cache-dir -r "$wanted" ||
    give_up "pip could not install:" "$packages" "Check the network and the disk, and try again."
  cp "$wanted" "$installed"
}

install_test_packages() {
  debian_packages+=(git dpkg-dev file zsh)
  # Slurm brings daemons, which nobody should get without asking. Beside Open MPI, MPICH is only
  # mpirun.mpich.
  [[ -z ${PARASOL_TEST_LAUNCHERS:-} ]] ||
    debian_packages+=(slurm-wlm munge openmpi-bin mpich iproute2)
  install_system_packages
  install_python_packages requirements.txt "about 3 GB to download"
  install_python_packages requirements-test.txt "models for the tests"
  install_python_packages requirements-package.txt "the tools that make a wheel"
}

# Lets the environment's Python import parasol from this checkout.
link_python_package() {
  echo "$root/python" \
    >"$("$python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/parasol.pth" || true
}

libtorch_folder() {
  if [[ -n ${PARASOL_LIBTORCH:-} ]]; then
    echo "$PARASOL_LIBTORCH"
  else
    "$python" -c 'import importlib.util as u; print(u.find_spec("torch").submodule_search_locations[0])'
  fi
}

# Compiling and linting take up to 1.5 GB per process.
parallel_jobs() {
  local cores by_memory
  cores=$(env -u OMP_NUM_THREADS nproc)
  by_memory=$(awk '/^MemAvailable/ { print int($2 / 1500000) }' /proc/meminfo)
  echo "${PARASOL_JOBS:-$((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))}"
}

# Runs a few tests at once: one more than there are cores, since many mostly wait. Not more than
# that, because each run takes every core it finds.
run_pytest() {
  local jobs
  jobs=$(parallel_jobs)
  ((jobs == 1)) || [[ -n ${PARASOL_JOBS:-} ]] || ((jobs += 1))
  "$python" -m pytest -q --numprocesses $((jobs < 4 ? jobs : 4)) --dist worksteal "$@"
}

# build TARGET
build() {
  install_system_packages
  install_python_packages requirements.txt "about 3 GB to download"
  say "Building"
  local libtorch
  libtorch=$(libtorch_folder)
  if [[ ! -f $root/build/build.ninja ]] ||
    ! grep -qxF "PARASOL_LIBTORCH:PATH=$libtorch" "$root/build/CMakeCache.txt" ||
    ! grep -qxF "PARASOL_PYTHON:STRING=$python" "$root/build/CMakeCache.txt"; then
    cmake -S "$root" -B "$root/build" -G Ninja --log-level=WARNING "-DPARASOL_LIBTORCH=$libtorch" \
      "-DPARASOL_PYTHON=$python"
  fi
  link_python_package
  cmake --build "$root/build" --target "$1" --parallel "$(parallel_jobs)"
}
