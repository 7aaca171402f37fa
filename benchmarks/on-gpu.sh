#!/usr/bin/env bash
# Check this tool on a GPU and measure its pages there. LEND-A-GPU.md tells how.
set -euo pipefail

STEPS=(
    flagship mlp-memory doctor tests attention attention-long peers mlp lstm convnet wide-mlp
    resnet gpt train-lstm train-mlp train-cnn train-transformer
)
STEP_SECONDS=${STEP_SECONDS:-540} # From its start, or the script's for the first, to its archive.
VISIT_SECONDS=${VISIT_SECONDS:-1500}
GRACE_SECONDS=15 # For a step to end after it is interrupted.
ARCHIVE_SECONDS=5

# What a machine with torch and Lightning may lack. None of it needs Sphinx.
WITH_DEPENDENCIES=(
    beautifulsoup4 charset-normalizer huggingface-hub markdown-it-py msgspec nvidia-ml-py
    packaging pathspec psutil pytest rich safetensors tomli-w typer
)
WITHOUT_DEPENDENCIES=(accelerate mlxtend pytorch-ignite)
[ -z "${WITH_SCIPY:-}" ] || WITHOUT_DEPENDENCIES+=(scipy) # It is large, and most machines have it.

root=$(cd "$(dirname "$0")/.." && pwd)
python=$(command -v "${PYTHON:-python3}") && python=$(realpath --no-symlinks "$python")
wheels=${WHEELS:-$root/.whl}
device=${DEVICE:-cuda}
cache=.whl/cache # Has the finished blocks. It comes home in the archive, and goes out with the wheels.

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
    rm -rf "$wheels/git"
    git clone --quiet --bare --depth 1 --template= "file://$root" "$wheels/git"
}

# In a copy without .git, records would name no commit. `--wheels` has kept the last one.
attach_commit() {
    if [ ! -e .git ] && [ -d "$wheels/git" ]; then
        cp -r "$wheels/git" "$scratch/git"
        mkdir -p "$scratch/git/refs"
        git config --file "$scratch/git/config" core.bare false
        echo "gitdir: $scratch/git" > .git
        trap 'rm -rf "$scratch" "$root/.git"' EXIT
        git reset --quiet
    fi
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

# Sets `arguments` to Python's for this step, which has that many seconds.
choose_arguments() {
    local refresh=(-m sphinx_benchparity cache refresh --time-limit "$2 s")
    case $1 in
        doctor) arguments=(-m sphinx_benchparity doctor --device "$device") ;;
        tests) arguments=(-m pytest -v -m gpu "$root"/tests/gpu/test_gpu_{readings,features}.py) ;;
        flagship) arguments=("${refresh[@]}" features) ;;
        attention) arguments=("${refresh[@]}" attention --case=seq={128,256,512,1024,2048}) ;;
        attention-long) arguments=("${refresh[@]}" attention --case=seq={8192,16384,65536}) ;;
        peers) arguments=(-m harness gpu) ;;
        resnet | gpt) arguments=("${refresh[@]}" large --case "model=$1") ;;
        *) arguments=("${refresh[@]}" "$1") ;;
    esac
}

# Sets `outcome`. `timeout` interrupts the step's whole process group, so nothing keeps our lock.
run_step() {
    local status=0
    choose_arguments "$1" "$2"
    env --chdir benchmarks timeout --signal INT --kill-after $GRACE_SECONDS "$2" \
        "$python" "${arguments[@]}" > >(tee --ignore-interrupts "$scratch/$name/$1.log") 2>&1 &
    running=$!
    wait "$running" || status=$?
    if $interrupted; then
        wait "$running" || status=124
    fi
    running=
    case $status in
        0) outcome=passed ;;
        124 | 137) outcome="cut short; run it again to go on" ;;
        *) outcome="failed with status $status" ;;
    esac
    if [ $status = 1 ] && grep -q "There was no time to finish" "$scratch/$name/$1.log"; then
        outcome="out of time; run it again to go on"
    fi
}

write_archive() {
    {
        find benchmarks/results benchmarks/harness/figures -type f -newer "$scratch/started"
        find "$cache/blocks" -name '*.json'
    } | tar --create --gzip --file "$archive.new" --files-from - --directory "$scratch" "$name"
    mv "$archive.new" "$archive"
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
mkdir -p "$cache/blocks"
export BENCHPARITY_CACHE=$root/$cache
attach_commit

install_missing_wheels "$scratch/site-packages"
export PYTHONPATH=$root:$scratch/site-packages${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1
# Otherwise the refreshes would quietly measure the CPU, and the tests would all be skipped.
"$python" -c "import torch; torch.ones(1, device='$device')" 2> "$scratch/error" || {
    echo "$python cannot use torch on $device: $(tail -1 "$scratch/error")" >&2
    exit 1
}
"$python" -c "import scipy" 2> /dev/null || {
    echo "$python lacks scipy. Fetch the wheels again, with WITH_SCIPY=1." >&2
    exit 1
}

interrupted=false
running=
trap 'interrupted=true; [ -z "$running" ] || kill -INT "$running"' INT TERM HUP

status=0
began=0
for step in "${steps[@]}"; do
    deadline=$((began + STEP_SECONDS < VISIT_SECONDS ? began + STEP_SECONDS : VISIT_SECONDS))
    left=$((deadline - SECONDS - GRACE_SECONDS - ARCHIVE_SECONDS))
    outcome="not run"
    if [ $left -gt 0 ] && ! $interrupted; then
        echo "== $step"
        run_step "$step" $left
    fi
    [ "$outcome" = passed ] || status=1
    echo "$step: $outcome ($((SECONDS - began)) s)" >> "$scratch/$name/summary.txt"
    write_archive # After every step, since the machine may be taken away.
    began=$SECONDS
done
cat "$scratch/$name/summary.txt"
echo "Wrote $archive"
exit $status
