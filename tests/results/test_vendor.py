"""The vendor that Prometheus is told of."""

from tests.results.harnesses import GPU, Results, sweep


def test_a_gpus_architecture_tells_its_vendor(cli):
    quadro = GPU | {"name": "Quadro GV100", "sm_version": 700}
    Results().add_files(sweep([0.002]) | {"devices": [quadro]})
    (line,) = (own for own in cli("metrics").out.splitlines() if own.startswith("kernelwatch_gpu_info"))
    assert 'gpu="Quadro GV100"' in line and 'vendor="nvidia"' in line
