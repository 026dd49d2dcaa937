set -e
out=$KERNELWATCH_FOLDER/out
phase() { echo "$1" > "$out/phase"; }
phase setup
mkdir "$KERNELWATCH_FOLDER/work"
{% for name, path in builds.items() %}
[ -d {{ path }} ] || { echo "the build {{ name }} is not on this runner:" {{ path }}; exit 1; }
{% endfor %}
{% include "preamble.sh" %}
setup
