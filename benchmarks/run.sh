#!/bin/sh
# Runs the speed benchmarks one after another: sh benchmarks/run.sh PYTHON [GROUP ...]
# Peers are installed apart from the project, in the cache folder.
set -eu
python=$1
shift
peers=${XDG_CACHE_HOME:-$HOME/.cache}/ctm-stream/peers
export OMP_NUM_THREADS=1

# Prints the interpreter of an environment that has these requirements.
environment() {
    folder=$peers/$1
    shift
    if [ ! -e "$folder/installed" ]; then
        "$python" -m venv "$folder"
        "$folder/bin/python" -m pip install --quiet "$@" >&2
        touch "$folder/installed"
    fi
    echo "$folder/bin/python"
}

irt() { environment irt mirt==1.2.0 cogtraitmodel==0.2.2 catsim==0.21.0; }
# pyBKT's wheel is pure Python. Its source builds the fast version, if numpy is there first.
bkt() {
    own=$(environment bkt 'scikit-learn<1.8' 'numpy<2.4' pandas requests setuptools wheel)
    "$own" -m pip install --quiet --no-build-isolation --no-binary pyBKT pyBKT==1.4.3 >&2
    echo "$own"
}
# Quix cannot take all our pins, but it runs our filter, so it gets the same compiler.
quix() { environment quix -e . quixstreams==3.28.1 "$(grep -o '^numba==[^ ]*' constraints.txt)"; }
# Release 0.2.0, from the checkout that RELEASED names, or else from this repository's history.
released() {
    source=${RELEASED:-$peers/released-source}
    if [ ! -e "$source" ] && [ -z "${RELEASED:-}" ]; then
        mkdir -p "$source"
        git archive 55c396d | tar -x -C "$source"
    fi
    environment released -c "$source/constraints.txt" "$source"
}

rscript() {
    [ -e "$peers/r/bin/Rscript" ] ||
        micromamba create -qy -p "$peers/r" -c conda-forge r-mirt r-rjags r-jsonlite >&2
    echo "$peers/r/bin/Rscript"
}

run() {
    module=$1
    shift
    echo "== $module"
    "$python" -m "benchmarks.$module" "$@"
}

[ $# -gt 0 ] || set -- stream interfaces commands routes adaptive calibration
for group; do
    case $group in
    stream)
        run stream.scorer --python "$(quix)"
        run stream.size
        run stream.latency
        run stream.replay
        run stream.tenants
        ;;
    interfaces)
        run interfaces.update --mirt "$(irt)" --pyBKT "$(bkt)"
        run interfaces.command_line
        run interfaces.gateway
        ;;
    commands) run interfaces.whole_commands --mirt "$(irt)" --released "$(released)" ;;
    routes)
        run interfaces.growth
        run interfaces.school
        run interfaces.school_library
        run interfaces.school_kafka
        run interfaces.catalogue
        run dashboard.open_class
        run dashboard.items
        run curriculum.live
        ;;
    year) run stream.year ;;
    adaptive) run adaptive.library --peer "$(irt)" ;;
    calibration)
        run calibration.fits --python "$(irt)" --rscript "$(rscript)"
        run calibration.graded --python "$(irt)" --rscript "$(rscript)"
        run calibration.sampling --rscript "$(rscript)"
        run accuracy.scaling 10000000
        ;;
    *)
        echo "There is no group $group." >&2
        exit 2
        ;;
    esac
done
