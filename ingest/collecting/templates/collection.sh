{% include "phases.sh" %}
profiler={{ profiler }}
command -v "$profiler" >/dev/null || { echo "$profiler: not found"; exit 127; }
mkdir "$out/trace"
cd {{ workdir }}
{% for name, command in revisions.items() %}

phase "revision {{ name }}"
revision() {
{{ command }}
}
(revision) > "$out/revision.{{ name }}"
{% endfor %}

{% for name, command in versions.items() %}
({{ command }}) > "$out/version.{{ name }}" 2>/dev/null || true
{% endfor %}
{% if warmup %}

phase warm-up
{% if warmup is true %}
{{ launcher }}"$KERNELWATCH_SHELL" "$KERNELWATCH_FOLDER/command.sh"
{% else %}
warm_up() {
{{ warmup }}
}
(warm_up)
{% endif %}
{% endif %}

phase benchmark
export KERNELWATCH_LOG="$out/trace/stdout.log"
{{ launcher }}"$KERNELWATCH_SHELL" "$KERNELWATCH_FOLDER/rank.sh" "$KERNELWATCH_FOLDER" "$(command -v "$profiler")" > "$KERNELWATCH_LOG"
{% if kept %}

phase "copying of artifacts"
keep() {
    into=$out/$1
    shift
    mkdir -p "$into"
    for file; do
        [ -e "$file" ] || { echo "nothing matches $file" >> "$out/warnings"; continue; }
        target=$into/${file##*/}
        while [ -e "$target" ]; do target=$into/_${target##*/}; done
        cp -RL -- "$file" "$target"
    done
}
{% for into, globs in kept.items() %}
keep {{ into }} {{ globs }}
{% endfor %}
{% endif %}
{% if validation %}

phase validation
validate() {
{{ validation }}
}
(validate)
{% endif %}
