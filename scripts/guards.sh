#!/bin/sh
# Removes each guard in tests/sim/guards.txt in turn, and fails if the simulator does not notice.
# A scratch copy is built once, with a switch round every guard. GUARDS chooses some by their numbers.
set -eu

cd "$(dirname "$0")/.."
list=$PWD/tests/sim/guards.txt
scratch=target/guards
rm -rf "$scratch/src" "$scratch/tests"
mkdir -p "$scratch/tests"
cp -R Cargo.toml Cargo.lock benches src "$scratch"
cp -R tests/sim "$scratch/tests"
cd "$scratch"

guards=$(grep -v -e '^#' -e '^$' "$list" | paste - - -)
tab=$(printf '\t')
number=0
while IFS=$tab read -r title old new; do
    number=$((number + 1))
    file=src/${title%%:*}
    case $old in *'<<'*) old=${old#- } ;; *) old="<<${old#- }>>" ;; esac
    before=${old%%<<*} after=${old##*>>} rest=${old#*<<}
    export OLD="$before${rest%>>*}$after"
    export NEW="$before(if crate::is_removed($number) { ${new#+ } } else { ${rest%>>*} })$after"
    if [ "$(grep -o -F -e "$OLD" "$file" | wc -l)" != 1 ]; then
        echo "Guard $number no longer applies, as $file does not have this once: $OLD" >&2
        exit 1
    fi
    perl -pi -e 's/\Q$ENV{OLD}\E/$ENV{NEW}/' "$file"
done <<END
$guards
END
cat >>tests/sim/sim.rs <<'END'
fn is_removed(guard: usize) -> bool {
    static REMOVED: std::sync::LazyLock<usize> =
        std::sync::LazyLock::new(|| std::env::var("GUARD").unwrap().parse().unwrap());
    guard == *REMOVED
}
END

cargo test --locked --release --package seqno-sim --target-dir target --no-run 2>build.log || { cat build.log >&2 && exit 1; }
simulator=$(sed -n 's/^ *Executable .*(\(.*\))$/\1/p' build.log)
export RUST_BACKTRACE=0

survivors=0
for guard in ${GUARDS:-$(seq "$number")}; do
    title=$(printf '%s\n' "$guards" | sed -n "${guard}s/$tab.*//p")
    case $title in *'from seed '*) first=${title##* } ;; *) first=0 ;; esac
    if GUARD=$guard SEEDS=${SEEDS:-$first..$((first + 1000000))} "$simulator" >run.log 2>&1; then
        survivors=$((survivors + 1))
        echo "$guard SURVIVED $title"
    else
        seed=$(sed -n 's/.*SEEDS=//p' run.log)
        if ! GUARD=0 SEEDS=$seed "$simulator" >/dev/null; then
            echo "Schedule $seed fails with every guard in place." >&2
            exit 1
        fi
        echo "$guard $title. Without it, schedule $seed: $(grep -A 1 panicked run.log | sed '1d; s/[:,].*//')"
    fi
done
[ "$survivors" = 0 ]
