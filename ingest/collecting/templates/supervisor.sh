#!/bin/sh
# Kernelwatch: {{ title }}
[ -n "${BASH_VERSION:-}" ] || [ ! -f "$0" ] || ! command -v bash >/dev/null || exec bash "$0"
KERNELWATCH_FOLDER={{ folder | folder }}
KERNELWATCH_SHELL=$(command -v bash || command -v sh)
export KERNELWATCH_FOLDER KERNELWATCH_SHELL
kw_out=$KERNELWATCH_FOLDER/out
rm -rf "$KERNELWATCH_FOLDER/status" "$kw_out" "$KERNELWATCH_FOLDER/work" "$KERNELWATCH_FOLDER"/*.relay
mkdir -p "$kw_out" && cd "$KERNELWATCH_FOLDER" || exit 1
{% for name, content in files.items() %}

cat > {{ name }} {{ content | here_document }}
{% endfor %}

cat > bounded.sh {{ bounded | here_document }}

{{ reaper }}

# An output's end is written only when its input ends, which must be before its reader is killed.
cut_off() { kill -s KILL $(cat ./*.relay 2>/dev/null) 2>/dev/null; }
finish() {
    trap '' TERM INT HUP
    reap {{ id }} "${kw_worker:-}" cut_off
    date +%s > "$kw_out/ended"
    echo "$1" > "$kw_out/status"
    cp "$kw_out/status" status.new && mv status.new status
    [ "$1" = "exit 0" ]
    exit
}
trap 'if [ -e "$kw_out/timed-out" ]; then finish timeout; else finish interrupted; fi' TERM INT HUP

date +%s > "$kw_out/started"
uname -n > "$kw_out/node"
KERNELWATCH_TASK={{ id }} sh -c 'sleep {{ timeout }} && : > "$1" && kill "$2"' sh "$kw_out/timed-out" $$ </dev/null >/dev/null 2>&1 &
KERNELWATCH_TASK={{ id }} $(command -v setsid) "$KERNELWATCH_SHELL" -c \
    '. ./bounded.sh; kw_work() { "$KERNELWATCH_SHELL" work.sh 2>&1; }; kw_bounded "$1" kw_work' sh "$kw_out/log" </dev/null &
kw_worker=$!
wait "$kw_worker"
kw_code=$?
# A batch system may signal the work a moment before it signals this script.
[ "$kw_code" -lt 128 ] || sleep 1
finish "exit $kw_code"
