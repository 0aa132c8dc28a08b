#!/bin/sh
# Installs the programs that the tests use, where they are missing and that needs no password.
# It always succeeds: the tests that need a missing program skip, and say what to install.

tools="${XDG_CACHE_HOME:-$HOME/.cache}/ctm-stream/tools"
PATH="$tools/bin:$PATH"

missing() { ! command -v "$1" >/dev/null 2>&1; }

# wanted JAVA MAVEN REDIS CHROMIUM: those of a package manager's names that this machine lacks.
wanted() {
    java -version >/dev/null 2>&1 || printf '%s ' "$1"
    missing mvn && printf '%s ' "$2"
    missing redis-server && printf '%s ' "$3"
    missing chromium && missing chromium-browser && missing google-chrome && printf '%s' "$4"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

# shellcheck disable=SC2046  # Each name is to be a word of its own.
install_packages() {
    if ! missing apt-get; then
        as_root apt-get update -qq &&
            as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
                --no-install-recommends $(wanted default-jre-headless maven redis-server chromium)
    elif ! missing dnf; then
        as_root dnf install -y -q $(wanted java-latest-openjdk-headless maven redis chromium)
    elif ! missing brew; then
        names=$(wanted openjdk maven redis "")
        # shellcheck disable=SC2086
        [ -z "$names" ] || brew install $names
    else
        false
    fi
}

# Unpacked and not installed, since the package would start a server on every interface.
unpack_prometheus() (
    missing apt-get && exit 1
    work=$(mktemp -d) && trap 'rm -rf "$work"' EXIT && cd "$work" || exit 1
    apt-get download -qq prometheus 2>/dev/null ||
        { as_root apt-get update -qq && apt-get download -qq prometheus; } || exit 1
    apt-get download -qq promtool 2>/dev/null # Some releases have it as a package of its own.
    for package in ./*.deb; do dpkg-deb -x "$package" . || exit 1; done
    mkdir -p "$tools/bin" && mv usr/bin/prometheus usr/bin/promtool "$tools/bin"
)

# from_conda_forge PROGRAM [VERSION]: with a version, it is installed as PROGRAM-VERSION.
from_conda_forge() {
    name="$1${2:+-$2}"
    ! missing micromamba &&
        micromamba create -y -q -p "$tools/$name" -c conda-forge "$1${2:+=$2}" &&
        mkdir -p "$tools/bin" && ln -sf "$tools/$name/bin/$1" "$tools/bin/$name"
}

if [ -n "$(wanted java maven redis chromium)" ]; then
    echo "Installing for the tests: $(wanted Java Maven Redis Chromium)"
    install_packages || echo "Could not install them. The tests that need them will skip."
fi
if missing prometheus || missing promtool; then
    unpack_prometheus || echo "Without prometheus and promtool, the monitoring tests will skip."
fi
if missing docker-compose && ! docker compose version >/dev/null 2>&1; then
    from_conda_forge docker-compose || echo "Without Docker Compose, its tests will skip."
fi
if missing kustomize; then
    from_conda_forge kustomize || echo "Without kustomize, the Kubernetes tests will skip."
fi
if missing valkey-server; then
    from_conda_forge valkey-server || echo "Without Valkey, its tests will skip."
fi
if missing redis-server-6.2; then
    from_conda_forge redis-server 6.2 || echo "Without Redis 6.2, the test of its refusal will skip."
fi
