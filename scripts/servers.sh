# shellcheck shell=bash
# Finds or fetches servers for the other scripts, which source this file.
#
# Packages are unpacked into the user's cache folder: no root is needed and no service is started.

servers="${XDG_CACHE_HOME:-$HOME/.cache}/redkit/servers"

say() { echo "redkit: $*" >&2; }
have() { command -v "$1" >/dev/null; }
works() { "$1" --version >/dev/null 2>&1; }

# from_apt FOLDER: the distribution's Redis, with the libraries that this machine lacks.
from_apt() (
    say "unpacking the distribution's Redis package into $1"
    rm -rf "$1" && mkdir -p "$1"/{bin,apt/lists/partial} && cd "$1/apt" || exit
    # A package list of our own, because only root may refresh the system's.
    apt=(apt-get -qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update || say "some package lists could not be read"
    missing=$("${apt[@]}" --simulate --no-install-recommends install redis-tools | awk '/^Inst lib/ { print $2 }')
    # shellcheck disable=SC2086 # one word for each package
    "${apt[@]}" download redis-tools $missing || exit
    for package in *.deb; do dpkg-deb --extract "$package" ../root || exit; done
    cd .. && rm -rf apt
    # The package holds one program, which picks its job by the name it is run under.
    cp root/usr/bin/redis-check-rdb root/redis-server || exit
    cat >bin/redis-server <<'SCRIPT'
#!/bin/sh
root=$(dirname "$0")/../root
for folder in "$root"/usr/lib/*-linux-*; do export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; done
exec "$root/redis-server" "$@"
SCRIPT
    chmod +x bin/redis-server
)

# from_conda FOLDER PACKAGE
from_conda() {
    have micromamba || { say "$2 comes from conda-forge: install micromamba to get it"; return 1; }
    say "installing $2 from conda-forge into $1"
    rm -rf "$1"
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "$2" >&2
}

# use_server NAME: sets REDKIT_SERVER to redis-6.2, redis-8, valkey-9, or apt (Redis 7.0 on Debian 12).
use_server() {
    local folder="$servers/$1"
    export REDKIT_SERVER="$folder/bin/redis-server"
    works "$REDKIT_SERVER" && return
    case $1 in
        apt) from_apt "$folder" ;;
        redis-* | valkey-*) from_conda "$folder" "${1%%-*}-server=${1#*-}" ;;
        *) say "there is no server called $1" && false ;;
    esac && works "$REDKIT_SERVER"
}

# Makes sure that there is some server, preferring one that is installed already.
use_any_server() {
    if [ -n "${REDKIT_SERVER:-}" ] || have valkey-server || have redis-server; then
        return
    elif have apt-get && use_server apt; then
        return
    elif have brew; then
        unset REDKIT_SERVER
        say "installing Valkey with Homebrew; its service is not started"
        brew install valkey >&2
    elif ! { have micromamba && use_server valkey-9; }; then
        say "no server found or fetched: install redis-server or valkey-server, or set REDKIT_SERVER to one"
        return 1
    fi
}

# Makes sure that there is a Chromium. Only root can install one.
use_browser() {
    have "${REDKIT_BROWSER:-chromium}" && return
    if ! { have apt-get && [ "$(id -u)" = 0 ]; }; then
        say "the dashboard's test needs Chromium: install it, or set REDKIT_BROWSER to it"
        return 1
    fi
    say "installing Chromium with apt"
    apt-get -qq update || say "some package lists could not be read"
    DEBIAN_FRONTEND=noninteractive apt-get -qq --yes --no-install-recommends install chromium >/dev/null
}
