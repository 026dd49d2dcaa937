# One rank, inside the launcher. Each has a folder of its own, even if its number is not known.
kw_folder=$1
kw_profiler=$2
kw_rank=${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${PALS_RANKID:-${FLUX_TASK_RANK:-${SLURM_PROCID:-0}}}}}}
kw_out=$kw_folder/out/trace/rank$kw_rank
mkdir "$kw_out" 2>/dev/null || { kw_out=$kw_out-$(uname -n)-$$; mkdir "$kw_out"; } || exit 1
export KERNELWATCH_RANK_FOLDER="$kw_out"
"$kw_profiler" {{ arguments }} "$(command -v bash || command -v sh)" "$kw_folder/command.sh"
kw_code=$?
# A profiler's exit status says little about the benchmark's.
kw_own=$(cat "$kw_out/exit" 2>/dev/null) || echo "kernelwatch: the benchmark did not run to its end" >&2
[ "${kw_own:-}" = 0 ] || kw_code=${kw_own:-$((kw_code ? kw_code : 1))}
{% if afterwards %}
{{ afterwards }}
{% endif %}
exit "$kw_code"
