# One rank, inside the launcher. Each has a folder of its own, even if its number is not known.
folder=$1
profiler=$2
rank=${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${PALS_RANKID:-${FLUX_TASK_RANK:-${SLURM_PROCID:-0}}}}}}
out=$folder/out/trace/rank$rank
mkdir "$out" 2>/dev/null || { out=$out-$(uname -n)-$$; mkdir "$out"; } || exit 1
export KERNELWATCH_RANK_FOLDER="$out"
"$profiler" {{ arguments }} "$(command -v bash || command -v sh)" "$folder/command.sh"
code=$?
# A profiler's exit status says little about the benchmark's.
own=$(cat "$out/exit" 2>/dev/null) || echo "kernelwatch: the benchmark did not run to its end" >&2
[ "${own:-}" = 0 ] || code=${own:-$((code ? code : 1))}
{% if afterwards %}
{{ afterwards }}
{% endif %}
exit "$code"
