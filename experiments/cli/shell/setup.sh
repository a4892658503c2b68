# shellcheck shell=sh disable=SC2154
# Sourced by the launcher: parasol setup. It always exits.

print_help() {
  cat <<END
Usage: parasol setup [--torch-index URL] [--force] [--show]

Makes a Python environment in $own_venv, or in \$PARASOL_VENV, with
PyTorch $wanted_libtorch for its libtorch, and the packages that draw tables and figures. With
PARASOL_LIBTORCH set, it leaves PyTorch out.

  --torch-index URL   take PyTorch from this index, such as that of its much smaller CPU build
  --force             replace another version of PyTorch that is there
  --show              only print which libtorch and Python are in use
END
}

show() {
  find_environment || give_up "$problem: $fix"
  printf 'libtorch: %s\npython: %s\n' "$libtorch" "$python"
}

say() { printf '==> %s\n' "$*" >&2; }

create_venv() {
  "$own_venv/bin/python" -m pip --version >/dev/null 2>&1 && return 0
  say "About to create a Python environment in $own_venv"
  for candidate in python3 /usr/bin/python3; do
    "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null &&
      "$candidate" -m venv "$own_venv" && return 0
  done
  give_up "cannot create $own_venv: install Python 3.11 or later with its venv module (python3-venv), or set PARASOL_VENV to a folder that you can write to"
}

pip_install() {
  "$own_venv/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check "$@" ||
    give_up "pip could not install $1: check the network and the disk, and run 'parasol setup' again"
}

install_torch() {
  other=''
  if ! try_venv "$own_venv" && [ -n "$other" ] && [ -z "$force" ]; then
    give_up "Parasol $version needs libtorch $wanted_libtorch, and $other: add --force to replace it, or set PARASOL_VENV to a new folder" 2
  fi
  create_venv
  say "About to install torch==$wanted_libtorch, unless already there (up to 3 GB to download)"
  pip_install "torch==$wanted_libtorch" ${index:+--index-url "$index"}
}

install_plotting() {
  create_venv
  package=$prefix/share/parasol/python
  wanted=$("$own_venv/bin/python" -c '
import sys, tomllib
print(*tomllib.load(sys.stdin.buffer)["project"]["dependencies"])' <"$package/pyproject.toml") ||
    give_up "$own_venv needs Python 3.11 or later: set PARASOL_VENV to a new folder"
  say "About to install, unless already there: $wanted"
  # shellcheck disable=SC2086
  pip_install $wanted
  # Lets that Python import parasol. A checkout's parasol.pth is read first, and wins.
  site=$("$own_venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  printf '%s\n' "$package" >"$site/parasol_installed.pth"
}

index='' force='' action=install
while [ $# -gt 0 ]; do
  case $1 in
    --help | -h) action=help ;;
    --show) action=show ;;
    --force) force=yes ;;
    --torch-index=?*) index=${1#*=} ;;
    --torch-index)
      [ -n "${2:-}" ] || give_up "--torch-index needs a value: give the index's URL" 2
      index=$2
      shift
      ;;
    *) give_up "unexpected '$1': see 'parasol setup --help'" 2 ;;
  esac
  shift
done

case $action in
  help) print_help; exit ;;
  show) show; exit ;;
esac
if [ -z "${PARASOL_LIBTORCH:-}" ]; then
  install_torch
elif [ -n "$index$force" ]; then
  give_up "with PARASOL_LIBTORCH set, no PyTorch is installed: unset it, or remove the flags" 2
fi
install_plotting
show
exit
