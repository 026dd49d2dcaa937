"""Getting runs measured: scheduled and manual jobs, reruns and bisections."""
