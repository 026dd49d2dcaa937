# kw_bounded FILE FUNCTION: runs the function, and keeps the start and the end of what it prints.
# The reader is not waited for, since a daemon may hold the pipe. It outlasts SIGTERM, to write the end.
kw_bounded() {
    kw_own=$KERNELWATCH_FOLDER/${1##*/}
    rm -f "$kw_own.code"
    : > "$kw_own.end"
    kw_flags=$-
    { set +e; (case $kw_flags in *e*) set -e;; esac; "$2"); echo $? > "$kw_own.code"; } |
        { set +e; trap '' TERM INT HUP; exec 3<&0; kw_relay "$1" >/dev/null 2>&1 & }
    return "$(cat "$kw_own.code" 2>/dev/null || echo 143)"
}
# Killing the first cat ends the reader's input while the pipe is still held. The second spares its holder a SIGPIPE.
kw_relay() {
    { cat <&3 & echo $! > "$kw_own.relay"; } | kw_read "$1"
    cat <&3
}
kw_read() {
    $(command -v stdbuf >/dev/null && echo stdbuf -o0) head -c {{ bytes }} > "$1"
    tail -c {{ bytes + 1 }} > "$kw_own.end"
    rm -f "$kw_own.relay"
    if [ "$(wc -c < "$kw_own.end")" -gt {{ bytes }} ]; then
        kw_cut="${1##*/} is cut to its first and last {{ mib }} MiB; any figure printed between them is lost"
        echo "$kw_cut" >> "$KERNELWATCH_FOLDER/out/warnings"
        # Half a line could be read as a wrong figure.
        truncate -s $(({{ bytes }} - $(tail -c 4096 "$1" | tail -n 1 | wc -c))) "$1"
        { echo "kernelwatch: $kw_cut"; head -c 4096 | sed 1d; cat; } < "$kw_own.end" >> "$1"
    else
        cat "$kw_own.end" >> "$1"
    fi
    rm -f "$kw_own.end"
}
# kw_await FILE: returns when it is whole. Whatever still holds the pipe is cut off after five seconds.
kw_await() {
    kw_own=$KERNELWATCH_FOLDER/${1##*/}
    kw_waits=0
    while [ -e "$kw_own.end" ]; do
        sleep 0.05
        [ $((kw_waits += 1)) != 100 ] || kill -s KILL "$(cat "$kw_own.relay")" || true
    done 2>/dev/null
}
