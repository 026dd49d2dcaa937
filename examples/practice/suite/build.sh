# Compiles each benchmark with $CC for $GPU.
set -eu
for source in *.toy; do
    "$CC" "$GPU" "$source" "${source%.toy}"
done
