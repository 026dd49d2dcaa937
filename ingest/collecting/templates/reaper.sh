# Launchers and profilers start sessions of their own, so a task's processes are known by their environment.
marked() {
    grep -lzx -e "KERNELWATCH_TASK=$1" -e "KERNELWATCH_TASK=$1/[0-9]*" /proc/[0-9]*/environ 2>/dev/null | cut -d/ -f3
}
reap() {
    kill -s TERM -- $(marked "$1") ${2:+"-$2"} 2>/dev/null
    kw_tenths=0
    while [ -n "$(marked "$1")" ] && [ $((kw_tenths += 1)) -le 50 ]; do
        sleep 0.1
        [ "$kw_tenths" != 40 ] || ${3:-}
    done
    kill -s KILL -- $(marked "$1") ${2:+"-$2"} 2>/dev/null
    return 0
}
