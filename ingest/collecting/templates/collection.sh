{% include "phases.sh" %}
. "$KERNELWATCH_FOLDER/bounded.sh"
kw_profiler={{ profiler }}
command -v "$kw_profiler" >/dev/null || { echo "$kw_profiler: not found"; exit 127; }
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
({{ command }}) > "$kw_out/version.{{ name }}" 2>/dev/null || true
{% endfor %}
{% if warmup %}

kw_phase warm-up
{% if warmup is true %}
{{ launcher }}"$KERNELWATCH_SHELL" "$KERNELWATCH_FOLDER/command.sh"
{% else %}
kw_warm_up() {
{{ warmup }}
}
(kw_pipefail; kw_warm_up)
{% endif %}
{% endif %}

kw_phase benchmark
export KERNELWATCH_LOG="$kw_out/trace/stdout.log"
kw_benchmark() {
{{ launcher }}"$KERNELWATCH_SHELL" "$KERNELWATCH_FOLDER/rank.sh" "$KERNELWATCH_FOLDER" "$(command -v "$kw_profiler")"
}
kw_bounded "$KERNELWATCH_LOG" kw_benchmark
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
