#!/bin/sh
# Kernelwatch: {{ title }}
[ -n "${BASH_VERSION:-}" ] || [ ! -f "$0" ] || ! command -v bash >/dev/null || exec bash "$0"
KERNELWATCH_FOLDER={{ folder | folder }}
KERNELWATCH_SHELL=$(command -v bash || command -v sh)
export KERNELWATCH_FOLDER KERNELWATCH_SHELL
out=$KERNELWATCH_FOLDER/out
rm -rf "$KERNELWATCH_FOLDER/status" "$out" "$KERNELWATCH_FOLDER/work"
mkdir -p "$out" && cd "$KERNELWATCH_FOLDER" || exit 1
{% for name, content in files.items() %}

cat > {{ name }} {{ content | here_document }}
{% endfor %}

{{ reaper }}

finish() {
    trap '' TERM INT HUP
    reap {{ id }} "${worker:-}"
    echo "$1" > "$out/status"
    cp "$out/status" status.new && mv status.new status
    [ "$1" = "exit 0" ]
    exit
}
trap 'if [ -e "$out/timed-out" ]; then finish timeout; else finish interrupted; fi' TERM INT HUP

date +%s > "$out/started"
uname -n > "$out/node"
KERNELWATCH_TASK={{ id }} sh -c 'sleep {{ timeout }} && : > "$1" && kill "$2"' sh "$out/timed-out" $$ </dev/null >/dev/null 2>&1 &
KERNELWATCH_TASK={{ id }} $(command -v setsid) "$KERNELWATCH_SHELL" work.sh </dev/null >"$out/log" 2>&1 &
worker=$!
wait "$worker"
code=$?
# A batch system may signal the work a moment before it signals this script.
[ "$code" -lt 128 ] || sleep 1
finish "exit $code"
