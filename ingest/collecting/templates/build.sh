{% include "phases.sh" %}

phase checkout
{% include "fetch.sh" %}
git clone --quiet --shared --no-checkout "$mirror" "$KERNELWATCH_FOLDER/work"
cd "$KERNELWATCH_FOLDER/work"
git remote set-url origin {{ repository | quote }}
git checkout --quiet --detach {{ commit | quote }}

phase build
build() {
{{ command }}
}
(build)
