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
kw_code=$?
[ -z "${KERNELWATCH_RANK_FOLDER:-}" ] || echo "$kw_code" > "$KERNELWATCH_RANK_FOLDER/exit"
exit "$kw_code"
