kw_mirror={{ mirror | folder }}
export GIT_TERMINAL_PROMPT=0
kw_has_commit() { git -C "$kw_mirror" cat-file -e {{ commit | quote }}'^{commit}' 2>/dev/null; }
[ -d "$kw_mirror/objects" ] || git init --quiet --bare "$kw_mirror"
kw_has_commit || git -C "$kw_mirror" fetch --quiet {{ repository | quote }} {{ refspec | quote }} || true
kw_has_commit || git -C "$kw_mirror" fetch --quiet {{ repository | quote }} {{ commit | quote }}
