# shellcheck shell=bash
# Sourced by the scripts in this folder, which then run from the root of the checkout.
# Each takes --debug, to try it without waiting for a release build.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
  echo "$0: $1" >&2
  exit 1
}

case $* in
'') is_debug=false ;;
--debug) is_debug=true ;;
*) echo "usage: $0 [--debug]" >&2 && exit 2 ;;
esac

# One folder for every way to install, so that dependencies are compiled once for each profile.
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target/packaging}")
export CARGO_TARGET_DIR
version=$(cargo pkgid | sed 's/.*[#@]//')
target=$(rustc --print host-tuple)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if $is_debug; then
  binaries=$CARGO_TARGET_DIR/debug
else
  binaries=$CARGO_TARGET_DIR/$target/dist
fi

# Installs as a user of Cargo would.
cargo_install() {
  local options=(--locked --root "$work/prefix")
  ! $is_debug || options+=(--debug)
  cargo install "${options[@]}" "$@"
}

# Builds the binaries that are published, which are static, into $binaries.
build() {
  if $is_debug; then
    cargo build --locked --bins
    return
  fi
  local flags=(-Ctarget-feature=+crt-static) cflags=() mapping
  # The getrandom crate looks its function up at run time. In a static program that fails, and it
  # would read /dev/urandom instead, which a container may lack.
  flags+=('--cfg=getrandom_backend="linux_getrandom"')
  # Panic messages and C assertions hold source paths. Those must not depend on who builds, or where.
  for mapping in \
    "$PWD=/pinhole" "$CARGO_TARGET_DIR=/target" "${CARGO_HOME:-$HOME/.cargo}=/cargo" \
    "$(rustc --print sysroot)/lib/rustlib/src/rust=/rustc/$(rustc -vV | sed -n 's/^commit-hash: //p')"; do
    flags+=("--remap-path-prefix=$mapping") cflags+=("-ffile-prefix-map=$mapping")
  done
  # Naming the target keeps the flags away from macros, which cannot be static.
  CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") \
  CFLAGS="${cflags[*]@Q}" CC_SHELL_ESCAPED_FLAGS=1 \
    cargo build --locked --bins --profile dist --target "$target"
}

put() {
  install -D -m 644 /dev/stdin "$1"
}

# Lays out under PREFIX what the archive and the .deb both hold.
lay_out() {
  local pinhole=$1/bin/pinhole share=$1/share
  umask 022
  install -D -t "$1/bin" "$binaries"/{pinhole,containerd-shim-pinhole-v1}
  "$pinhole" completions bash | put "$share/bash-completion/completions/pinhole"
  "$pinhole" completions fish | put "$share/fish/vendor_completions.d/pinhole.fish"
  mkdir -p "$share/man/man1"
  "$pinhole" manpages "$share/man/man1" >&2
  gzip -9n "$share"/man/man1/*
  put "$share/pinhole/apparmor/pinhole" <packaging/apparmor/pinhole
  install -t "$share/pinhole" packaging/prepare-host
  install -D -m 644 -t "$share/doc/pinhole" README.md
  install -D -m 644 -t "$share/doc/pinhole/deploy" deploy/*
  install -D -m 644 -t "$share/doc/pinhole/docs" docs/*.*
  {
    cat LICENSE-MIT LICENSE-APACHE
    printf '\nPinhole is under either licence above. It is built with these crates from crates.io:\n\n'
    cargo tree --locked --edges normal,no-proc-macro --prefix none --format '{p}: {l}' |
      sed '1d; s/ (\*)$//' | LC_ALL=C sort -u
    printf '\nIt includes %s, the GNU C Library, under the licence below.\n' "$(getconf GNU_LIBC_VERSION)"
    printf 'To link it with another version, run packaging/build-release in the source of Pinhole.\n\n'
    cat /usr/share/common-licenses/LGPL-2.1
  } | put "$share/doc/pinhole/copyright"
}

# The time of every file that is published.
commit_time() {
  echo "${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}"
}

# Runs the demo as a new user would: from PREFIX/bin, in an empty home, far from the checkout.
check_installed() {
  local bin=$1/bin home=$work/home
  [[ -x $bin/containerd-shim-pinhole-v1 ]] || fail "the containerd shim was not installed"
  [[ $("$bin/pinhole" --version) == "pinhole $version" ]] || fail "the version is not $version"
  mkdir "$home"
  env -i -C "$home" HOME="$home" PATH="$bin:/usr/local/bin:/usr/bin:/bin" \
    ${XDG_RUNTIME_DIR:+"XDG_RUNTIME_DIR=$XDG_RUNTIME_DIR"} pinhole demo
  echo "$0: ok"
}
