#!/bin/sh
# Installs Java, Maven and Redis where they are missing, if that needs no password.
# It always succeeds: the tests that need a missing program skip, and say what to install.

missing() { ! command -v "$1" >/dev/null 2>&1; }

# wanted JAVA MAVEN REDIS: those of a package manager's three names that this machine lacks.
wanted() {
    java -version >/dev/null 2>&1 || printf '%s ' "$1"
    missing mvn && printf '%s ' "$2"
    missing redis-server && printf '%s ' "$3"
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo -n "$@"; fi
}

[ -z "$(wanted java maven redis)" ] && exit 0
echo "Installing $(wanted Java Maven Redis)for the tests."
# shellcheck disable=SC2046  # Each name is to be a word of its own.
if ! missing apt-get; then
    as_root apt-get update -qq &&
        as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq \
            --no-install-recommends $(wanted default-jre-headless maven redis-server)
elif ! missing dnf; then
    as_root dnf install -y -q $(wanted java-latest-openjdk-headless maven redis)
elif ! missing brew; then
    brew install $(wanted openjdk maven redis)
else
    false
fi || echo "Could not install them. The tests that need Kafka or Redis will skip."
