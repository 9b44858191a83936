#!/bin/sh
# Sets up what `make test-orchestrators` needs under the folder $1: TFX with graphgate and pytest, and Airflow alone.
# Run it from the top of the checkout, on Linux x86_64, with micromamba on PATH. PYTHON names the interpreter.
set -eu
mkdir -p "$1"
top=$(cd "$1" && pwd)

# Two of TFX's wheels are tagged for glibc 2.39. One is ML Metadata, which needs no more than a newer C++ library;
# the other is Data Validation, which is not used here. uv installs such wheels on an older system.
micromamba create --quiet --yes --prefix "$top/libstdcxx" --override-channels --channel conda-forge libstdcxx
"${PYTHON:-python3}" -m venv "$top/uv"
"$top/uv/bin/python" -m pip install --quiet uv

install() {
    venv="$top/$1"
    shift
    "$top/uv/bin/uv" venv --quiet --allow-existing --python "$top/uv/bin/python" "$venv"
    "$top/uv/bin/uv" pip install --quiet --python "$venv" "$@"
}

install tfx --python-platform x86_64-manylinux_2_39 'tfx>=1.21,<1.22' pytest hypothesis --editable .
install airflow 'apache-airflow>=3.4,<3.5'
