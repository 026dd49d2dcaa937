{% include "phases.sh" %}

kw_phase checkout
{% include "fetch.sh" %}
git clone --quiet --shared --no-checkout "$kw_mirror" "$KERNELWATCH_FOLDER/work"
cd "$KERNELWATCH_FOLDER/work"
git remote set-url origin {{ repository | quote }}
git checkout --quiet --detach {{ commit | quote }}

kw_phase build
kw_build() {
{{ command }}
}
(kw_pipefail; kw_build)
