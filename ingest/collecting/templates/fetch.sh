mirror={{ mirror | folder }}
export GIT_TERMINAL_PROMPT=0
has_commit() { git -C "$mirror" cat-file -e {{ commit | quote }}'^{commit}' 2>/dev/null; }
[ -d "$mirror/objects" ] || git init --quiet --bare "$mirror"
has_commit || git -C "$mirror" fetch --quiet {{ repository | quote }} {{ refspec | quote }} || true
has_commit || git -C "$mirror" fetch --quiet {{ repository | quote }} {{ commit | quote }}
