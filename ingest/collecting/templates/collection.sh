{% include "phases.sh" %}
. "$KERNELWATCH_FOLDER/bounded.sh"
{% if profiler %}
kw_profiler={{ profiler }}
command -v "$kw_profiler" >/dev/null || { echo "$kw_profiler: not found"; exit 127; }
{% endif %}
mkdir "$kw_out/trace"
cd {{ workdir }}
{% for name, command in revisions.items() %}

kw_phase "revision {{ name }}"
kw_revision() {
{{ command }}
}
kw_bounded "$kw_out/revision.{{ name }}" kw_revision
{% endfor %}

{% for name, command in versions.items() %}
({{ command }}) 2>/dev/null | head -c 4096 > "$kw_out/version.{{ name }}" || true
{% endfor %}
{% if can_count %}
if {{ can_count }}; then : > "$kw_out/can-count"; fi
{% endif %}
{% include "warm_up.sh" %}
{% if not profiler and kept.get("artifacts") %}

# A file that the benchmark leaves as it was is an earlier run's. Clocks differ between file systems, so none is asked.
kw_stamps() { find -L "$@" -type f -exec stat -Lc '%i %z %n' {} + 2>/dev/null || true; }
kw_earlier=$KERNELWATCH_FOLDER/earlier
kw_stamps {{ kept["artifacts"] }} > "$kw_earlier"
# Long enough for a new write to get a new time, also where times have whole seconds.
if grep -q '\.000000000 ' "$kw_earlier"; then sleep 1; elif [ -s "$kw_earlier" ]; then sleep 0.05; fi
{% endif %}

kw_phase benchmark
export KERNELWATCH_LOG="$kw_out/trace/stdout.log"
kw_benchmark() {
{{ launcher }}"$KERNELWATCH_SHELL" "$KERNELWATCH_FOLDER/rank.sh" "$KERNELWATCH_FOLDER"{{ ' "$(command -v "$kw_profiler")"' if profiler else "" }}
}
{% if sampled_vendor %}
. "$KERNELWATCH_FOLDER/telemetry.sh"
kw_vendor={{ sampled_vendor }}
kw_sample_start "$kw_out/telemetry"
{% endif %}
kw_bounded "$KERNELWATCH_LOG" kw_benchmark
{% if sampled_vendor %}
kw_sample_stop
{% endif %}
kw_await "$KERNELWATCH_LOG"
{% if kept %}

kw_phase "copying of artifacts"
kw_keep() {
    kw_into=$kw_out/$1
    shift
    mkdir -p "$kw_into"
    for kw_file; do
        [ -e "$kw_file" ] || { echo "nothing matches $kw_file" >> "$kw_out/warnings"; continue; }
        kw_target=$kw_into/${kw_file##*/}
        while [ -e "$kw_target" ]; do kw_target=$kw_into/_${kw_target##*/}; done
        cp -RL -- "$kw_file" "$kw_target"
{% if not profiler and kept.get("artifacts") %}
        kw_stamps "$kw_file" | { grep -Fxf "$kw_earlier" || true; } | cut -d ' ' -f 5- | while IFS= read -r kw_old; do
            printf '%s\n' "${kw_target#"$kw_out"/}/${kw_old#"$kw_file"}"
        done >> "$kw_out/stale"
{% endif %}
    done
}
{% for into, globs in kept.items() %}
kw_keep {{ into }} {{ globs }}
{% endfor %}
{% endif %}
{% if validation %}

kw_phase validation
kw_validate() {
{{ validation }}
}
(kw_pipefail; kw_validate)
{% endif %}
{% if binaries %}

kw_phase disassembly
# The run is measured, and must not be lost to a slow tool. One that is killed leaves its scratch files.
kw_deadline=$(($(cat "$kw_out/started") + {{ deadline }}))
for kw_file in {{ binaries }}; do
    kw_said=
    kw_left=$((kw_deadline - $(date +%s)))
    [ "$kw_left" -gt 0 ] &&
        kw_said=$(TMPDIR=$KERNELWATCH_FOLDER timeout -s KILL "$kw_left" sh "$KERNELWATCH_FOLDER/disassemble.sh" ran "$kw_file" "$kw_out/disassembly" "$kw_out/trace" 2>&1) ||
        printf '%s\n' "${kw_said:-$kw_file: its disassembly did not fit into the timeout}" >> "$kw_out/warnings"
done
{% endif %}
