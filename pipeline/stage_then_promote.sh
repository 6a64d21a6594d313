# shellcheck shell=sh disable=SC2154
# The steps of every bin/run_pipeline.sh, which sets $python and $workspace first.

lockgate() { "$python" -P -m pipeline -C "$workspace" "$@"; }

case " $* " in *" --dry-run "*)
    lockgate run "$@"
    exit
    ;;
esac

lists=$(mktemp -d)
trap 'rm -r "$lists"' EXIT
codes=
# Runs a command for the datasets in a list, which has one word for each, as names have no spaces.
for_listed() {
    # shellcheck disable=SC2046
    [ ! -s "$lists/$1" ] || lockgate "$2" $(cat "$lists/$1")
}

lockgate stage --passed "$lists/passed" --unfinished "$lists/unfinished" "$@" || codes=$?
# A source that is far behind then catches up in steps, each promoted by itself.
{ for_listed passed promote && for_listed unfinished run; } || codes="$codes $?"

# A command that was killed could not tell of it.
for code in $codes; do
    [ "$code" -le 128 ] || lockgate status --notify "$@" >/dev/null 2>&1 || :
done

# shellcheck disable=SC2086
[ -z "$codes" ] || exit "$("$python" -P -m pipeline.exit_codes $codes || echo 1)"
