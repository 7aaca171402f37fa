#!/usr/bin/env bash
# Check this tool on a GPU and measure its pages there. docs/how-to/lend-a-gpu.md tells how.
set -euo pipefail

STEPS=(doctor tests flagship attention peers large frameworks details)
STEP_SECONDS=570
VISIT_SECONDS=1470

# What a machine with torch and Lightning may lack. None of it needs Sphinx.
WITH_DEPENDENCIES=(
    beautifulsoup4 charset-normalizer huggingface-hub markdown-it-py msgspec nvidia-ml-py
    packaging pathspec psutil pytest rich safetensors typer
)
WITHOUT_DEPENDENCIES=(accelerate mlxtend pytorch-ignite scipy)

root=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
wheels=${WHEELS:-$root/.whl}
device=${DEVICE:-cuda}

usage() {
    echo "Usage: $0 FOLDER [STEP...]   Steps, by default all: ${STEPS[*]}"
    echo "       $0 --wheels VERSION   Fetch wheels for that Python, like 3.12, into $wheels"
    exit 2
} >&2

fetch_wheels() {
    local download=("$python" -m pip download --quiet --only-binary :all: --dest "$wheels")
    download+=(--python-version "$1" --constraint "$root/constraints.txt")
    for platform in manylinux_2_28 manylinux_2_27 manylinux2014; do
        download+=(--platform "${platform}_x86_64")
    done
    "${download[@]}" "${WITH_DEPENDENCIES[@]}"
    "${download[@]}" --no-deps "${WITHOUT_DEPENDENCIES[@]}"
}

# Into a folder of our own, so that the machine stays as it was.
install_missing_wheels() {
    local installed name missing=()
    installed=$("$python" -m pip list --format freeze 2> /dev/null | tr 'A-Z-' 'a-z_')
    for wheel in "$wheels"/*.whl; do
        name=$(basename "$wheel")
        if [ -e "$wheel" ] && ! grep -q "^${name%%-*}==" <<< "$installed"; then
            missing+=("$wheel")
        fi
    done
    if [ ${#missing[@]} != 0 ]; then
        "$python" -m pip install --quiet --no-index --no-deps --target "$1" "${missing[@]}"
    fi
}

run_step() {
    local limited=(timeout --foreground --kill-after 15 "$2" "$python" -m)
    local refresh=("${limited[@]}" sphinx_benchparity cache refresh)
    case $1 in
        doctor) "${limited[@]}" sphinx_benchparity doctor --device "$device" ;;
        tests) "${limited[@]}" pytest -v -m gpu tests/test_gpu_readings.py tests/test_real_gpu.py ;;
        flagship) "${refresh[@]}" features lstm mlp convnet ;;
        attention) "${refresh[@]}" attention ;;
        peers) (cd benchmarks && "${limited[@]}" harness gpu) ;;
        large) "${refresh[@]}" large ;;
        frameworks) "${refresh[@]}" 'train-*' ;;
        details) "${refresh[@]}" mlp-memory wide-mlp epoch-length by-hand ;;
    esac
}

[ $# != 0 ] || usage
if [ "$1" = --wheels ] && [ $# = 2 ]; then
    fetch_wheels "$2"
    exit
fi
[[ $1 != -* ]] || usage
steps=("${@:2}")
[ $# != 1 ] || steps=("${STEPS[@]}")
for step in "${steps[@]}"; do
    [[ " ${STEPS[*]} " == *" $step "* ]] || usage
done

mkdir -p "$1"
name=visit-$(date -u +%Y%m%dT%H%M%SZ)
archive=$(cd "$1" && pwd)/$name.tar.gz
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir "$scratch/$name"
touch "$scratch/started"
cd "$root"

install_missing_wheels "$scratch/site-packages"
export PYTHONPATH=$root:$scratch/site-packages${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
# Otherwise the refreshes would quietly measure the CPU, and the tests would all be skipped.
"$python" -c "import torch; torch.ones(1, device='$device')" 2> "$scratch/error" || {
    echo "$python cannot use torch on $device: $(tail -1 "$scratch/error")" >&2
    exit 1
}

status=0
for step in "${steps[@]}"; do
    left=$((VISIT_SECONDS - SECONDS))
    began=$SECONDS
    outcome="not run, for lack of time"
    if [ $left -gt 30 ]; then
        echo "== $step"
        outcome=passed
        run_step "$step" $((left < STEP_SECONDS ? left : STEP_SECONDS)) 2>&1 |
            tee "$scratch/$name/$step.log" || outcome="failed with status $?"
        [ "$outcome" != "failed with status 124" ] || outcome="cut short; run it again to go on"
    fi
    [ "$outcome" = passed ] || status=1
    echo "$step: $outcome ($((SECONDS - began)) s)" >> "$scratch/$name/summary.txt"
    # After every step, since the machine may be taken away.
    find benchmarks/results benchmarks/harness/figures -type f -newer "$scratch/started" |
        tar --create --gzip --file "$archive" --files-from - --directory "$scratch" "$name"
done
cat "$scratch/$name/summary.txt"
echo "Wrote $archive"
exit $status
