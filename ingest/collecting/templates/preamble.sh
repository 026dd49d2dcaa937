{% for name, value in variables.items() %}
export {{ name }}={{ value }}
{% endfor %}
{% if setup %}
{% if "module" in setup %}
command -v module >/dev/null || . /etc/profile || true
{% endif %}
kw_setup() {
{{ setup }}
}
{% else %}
kw_setup() { :; }
{% endif %}
