set -e
kw_out=$KERNELWATCH_FOLDER/out
kw_phase() { echo "$1" > "$kw_out/phase"; }
kw_pipefail() { [ -z "${BASH_VERSION:-}" ] || set -o pipefail; }
kw_phase setup
mkdir "$KERNELWATCH_FOLDER/work"
{% for name, path in builds.items() %}
[ "$(cat {{ path }}/status)" = "exit 0" ] || { echo "the build {{ name }} is not on this runner:" {{ path }}; exit 1; }
{% endfor %}
{% include "preamble.sh" %}
kw_setup
