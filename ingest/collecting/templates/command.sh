# A launcher need not pass the environment on to other nodes.
if [ -z "${KERNELWATCH_TASK:-}" ]; then
{% for name, value in variables.items() %}
export {{ name }}={{ value }}
{% endfor %}
fi
[ -z "${BASH_VERSION:-}" ] || set -o pipefail
(
set -e
{{ command }}
)
code=$?
[ -z "${KERNELWATCH_RANK_FOLDER:-}" ] || echo "$code" > "$KERNELWATCH_RANK_FOLDER/exit"
exit "$code"
