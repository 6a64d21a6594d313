# shellcheck shell=sh disable=SC2154
# The steps of every bin/run_pipeline.sh, which sets $python and $workspace first.

lockgate() { "$python" -P -m pipeline -C "$workspace" "$@"; }

passed=$(mktemp)
trap 'rm -f "$passed"' EXIT
staged=0
promoted=0
lockgate stage --passed "$passed" "$@" || staged=$?
if [ -s "$passed" ]; then
    # shellcheck disable=SC2046 # One word per dataset: their names have no spaces.
    lockgate promote $(cat "$passed") || promoted=$?
fi

# The gravest code wins. Any other means that a command was killed or could not start.
for code in 2 1 3 4 5; do
    if [ "$staged" = "$code" ] || [ "$promoted" = "$code" ]; then exit "$code"; fi
done
[ "$staged" = 0 ] && [ "$promoted" = 0 ]
