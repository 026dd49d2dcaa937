# One rank, inside the launcher. Each has a folder of its own, even if its number is not known.
kw_folder=$1
{% if arguments %}
kw_profiler=$2
{% endif %}
kw_rank=${OMPI_COMM_WORLD_RANK:-${PMIX_RANK:-${PMI_RANK:-${PALS_RANKID:-${FLUX_TASK_RANK:-${SLURM_PROCID:-0}}}}}}
{% if is_counting %}
# One rank's counters say enough, and several ranks may share a GPU, which counts for one at a time.
[ "$kw_rank" = 0 ] || exec "$(command -v bash || command -v sh)" "$kw_folder/command.sh"
{% endif %}
kw_out=$kw_folder/out/trace/rank$kw_rank
mkdir "$kw_out" 2>/dev/null || { kw_out=$kw_out-$(uname -n)-$$; mkdir "$kw_out"; } || exit 1
export KERNELWATCH_RANK_FOLDER="$kw_out"
# rocprofv3 would keep its buffers in the working folder, which may be shared or read-only.
kw_scratch=$kw_folder/scratch/${kw_out##*/}
mkdir -p "$kw_scratch" || exit 1
export ROCPROF_TMPDIR="${ROCPROF_TMPDIR:-$kw_scratch}"
{% if copies_output %}
# nsys copies all that passes through it into /tmp and its report, without limit, so command.sh gets a way round it.
# MPI may have a connection on any descriptor.
set --
for kw_fd in 9 8 7 6 5 4 3; do [ -e "/proc/$$/fd/$kw_fd" ] || set -- "$@" "$kw_fd"; done
[ $# -lt 2 ] || { eval "exec $1>&1 $2>&2"; export KERNELWATCH_STREAMS="$$ $1 $2"; }
{% endif %}
{% if beforehand %}
{{ beforehand }}
{% endif %}
{{ '"$kw_profiler" ' ~ arguments ~ " " if arguments else "" }}"$(command -v bash || command -v sh)" "$kw_folder/command.sh"
kw_code=$?
rm -rf "$kw_scratch"
{% if is_ncu_target %}
echo "$kw_code" > "$kw_out/exit"
{% endif %}
# A profiler's exit status says little about the benchmark's.
kw_own=$(cat "$kw_out/exit" 2>/dev/null) || echo "kernelwatch: the benchmark did not run to its end" >&2
[ "${kw_own:-}" = 0 ] || kw_code=${kw_own:-$((kw_code ? kw_code : 1))}
[ "$kw_code" = 0 ] || [ ! -s "$kw_out/stderr" ] || cat "$kw_out/stderr" >&2
{% if afterwards %}
{{ afterwards }}
{% endif %}
exit "$kw_code"
