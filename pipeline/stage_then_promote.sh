# shellcheck shell=sh disable=SC2154
# The steps of every bin/run_pipeline.sh, which sets $python and $workspace first.

lockgate() { "$python" -P -m pipeline -C "$workspace" "$@"; }

lists=$(mktemp -d)
trap 'rm -r "$lists"' EXIT
codes=
# shellcheck disable=SC2046 # The lists have one word per dataset, as names have no spaces.
while :; do
    : >"$lists/passed"
    : >"$lists/unfinished"
    lockgate stage --passed "$lists/passed" --unfinished "$lists/unfinished" "$@" || codes="$codes $?"
    if [ -s "$lists/passed" ]; then
        lockgate promote $(cat "$lists/passed") || { codes="$codes $?" && break; }
    fi
    # A source that is far behind catches up in steps, each promoted by itself.
    [ -s "$lists/unfinished" ] || break
    set -- $(cat "$lists/unfinished")
done

# A command that was killed could not tell of it.
for code in $codes; do
    [ "$code" -le 128 ] || lockgate status --notify "$@" >/dev/null 2>&1 || :
done

# The gravest code wins. Any other means that a command was killed or could not start.
for code in 2 1 3 4 5; do
    case "$codes " in *" $code "*) exit "$code" ;; esac
done
[ -z "$codes" ]
