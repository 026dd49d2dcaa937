"""Takes a runner's runs in order, and decides for each how much of its time is its node's doing."""

from datetime import timedelta
from math import log, sqrt
from statistics import median

from kernelwatch.monitors.nodes.changes import count_towards_slowdowns, judge_node
from kernelwatch.monitors.nodes.offsets import correction, learn, match, measures, typical_offset
from kernelwatch.monitors.nodes.state import (
    ALIKE,
    SENSITIVITY_SPREAD,
    SMALL,
    Node,
    PoolState,
    Reading,
    Sample,
    Suspicion,
    Track,
)

_LEVEL_RUNS = 10  # more would mistake a benchmark's own wander for its nodes'
_LATEST_RUNS = 20  # enough to tell whether host names come back
_NOISE_RUNS = 60  # gives the noise to within a sixth
_LONG_STAY = 30  # runs on one node, after which no other node is waited for
_NEW_NODES = 3  # in a row, all off alike: that is the code, as few nodes are slow
_OTHER_OCCASION = timedelta(hours=12)  # a container lives for one night's benchmarks at most


class Pool:
    def __init__(self, state: PoolState, min_change: float) -> None:
        self._state, self._nodes, self._min_change = state, state.nodes, min_change

    def take(self, sample: Sample) -> None:
        """Gives the run its correction. Earlier runs' may change, where this one settles a doubt."""
        track = self._state.tracks.setdefault(sample.track, Track())
        reading = self._read(sample, track)
        had_lasting_nodes = track.has_lasting_nodes
        track.latest = [*track.latest, reading][-_LATEST_RUNS:]
        if track.has_lasting_nodes and not had_lasting_nodes and len(track.latest) < _LATEST_RUNS:
            self._catch_up(track)
        if not reading.kernels:
            self._correct(track, reading, self._usual_correction(track, reading))
            track.level, track.trial, track.odd = [reading], [], []
        elif not self._stays_on_trial(track, reading):
            self._place(track, reading, sample)

    def _read(self, sample: Sample, track: Track) -> Reading:
        node = self._nodes.setdefault(sample.node, Node(sample.started_at, sample.started_at))
        if not node.is_compared and all(own.node != sample.node for own in track.latest[-1:]):
            node.offset = typical_offset(self._nodes)
        node.last_seen, node.runs = sample.started_at, node.runs + 1
        node.benchmarks = sorted({*node.benchmarks, sample.benchmark})
        is_return = sample.started_at - node.first_seen >= _OTHER_OCCASION or any(
            own.node == sample.node and own.revisions != sample.revisions for own in track.latest
        )
        index, kernels = track.index(sample.kernels)
        measured = index - track.felt(node.shift), kernels, -log(sample.fastest_share)
        return Reading(sample.run_id, sample.node, sample.revisions, *measured, is_return)

    def _catch_up(self, track: Track) -> None:
        """Corrects a young track's runs once a node has come back, or its judge would take them for noise."""
        on_trial = {own.run_id: own.excess for own in track.trial}
        # A saved state comes back with a copy of a reading in each list.
        for own in (*track.latest[1:-1], *track.level, *track.trial, *track.odd):
            usual = correction(own.node, track.latest[:1], track.sensitivity, self._nodes)
            self._correct(track, own, usual + on_trial.get(own.run_id, 0))

    def _stays_on_trial(self, track: Track, reading: Reading) -> bool:
        """A further run on a new node is corrected as the first was, so whatever changes meanwhile shows."""
        stay = [own for own in track.trial if own.node == reading.node]
        if not stay or self._nodes[reading.node].is_compared:  # by another benchmark, meanwhile
            return False
        played = match(reading, track, self._nodes)
        is_level = abs(reading.index - stay[0].index) <= played.noise_tolerance * sqrt(2)
        if not is_level or len(track.trial) >= _LONG_STAY:
            self._end_trial(track, len(track.trial))
            return False
        self._note_error(track, (reading.index - stay[-1].index) / sqrt(2))
        reading.excess = stay[0].excess
        self._correct(track, reading, stay[0].correction)
        track.trial.append(reading)
        return True

    def _place(self, track: Track, reading: Reading, sample: Sample) -> None:
        played = match(reading, track, self._nodes)
        odd_by = median(own.excess for own in track.odd) if track.odd else 0
        is_still_odd = abs(played.excess - odd_by) < abs(played.excess)
        if track.odd and not self._nodes[reading.node].is_compared and abs(played.excess - odd_by) <= SMALL:
            is_still_odd |= played.excess * odd_by > 0 and abs(played.excess) > ALIKE
        if is_still_odd and (track.odd[0].node != reading.node or len(track.odd) >= _LONG_STAY):
            self._drop_suspicion(track)
            track.level, track.odd, is_still_odd = track.odd[-_LEVEL_RUNS:], [], False
            played = match(reading, track, self._nodes)
        reading.excess, usual = played.excess, self._usual_correction(track, reading)
        is_new = not self._nodes[reading.node].is_compared and reading.node in played.weights
        tolerance = max(played.noise_tolerance, ALIKE) if is_new else played.tolerance
        if len(measures(played, self._nodes)) > 1:
            tolerance = SMALL
        elif not is_new:
            error = played.excess - odd_by * is_still_odd
            self._note_error(track, error * track.noise / sqrt(played.variance))
        if abs(played.excess) <= tolerance and not is_still_odd:
            self._take_ordinary(track, reading, sample)
        elif is_new and abs(played.excess) <= SMALL and not is_still_odd:
            self._put_on_trial(track, reading, tolerance)
        elif self._blames_the_code(track, played.excess, tolerance * sqrt(2)):
            self._correct(track, reading, usual)
            track.level, track.trial, track.odd = [reading], [], []
        else:
            track.trial = []
            self._take_odd(track, reading, sample, tolerance, is_still_odd)

    def _take_ordinary(self, track: Track, reading: Reading, sample: Sample) -> None:
        left = self._end_odd(track, reading)
        self._end_trial(track, len(track.trial))
        self._learn(track, reading)
        self._correct(track, reading, self._usual_correction(track, reading))
        node = self._nodes[reading.node]
        node.suspicions, node.cleared_at = [], reading.revisions
        count_towards_slowdowns(self._state, reading, sample.benchmark)
        if left:
            judge_node(self._state, left, reading.run_id, self._min_change)

    def _end_odd(self, track: Track, reading: Reading) -> str | None:
        """Gives the node of the odd runs. A new node may be fast, so it cannot show that a small step is over."""
        left = track.odd[0].node if track.odd else None
        if (suspicion := self._suspicion(track)) and left != reading.node:
            is_small = abs(suspicion.excess) <= SMALL
            suspicion.ended_elsewhere = reading.is_return or not is_small
            if is_small:
                self._reopen_estimates(track, suspicion)
        track.odd = []
        return left

    def _reopen_estimates(self, track: Track, suspicion: Suspicion) -> None:
        """Runs that are off teach nothing, so an estimate that is a little wrong would otherwise stay so."""
        track.sensitivity_variance = SENSITIVITY_SPREAD**2
        if abs(suspicion.excess) < self._min_change:
            node = self._nodes[suspicion.readings[0].node]
            node.variance = max(node.variance, (suspicion.excess / 2) ** 2)

    def _put_on_trial(self, track: Track, reading: Reading, tolerance: float) -> None:
        self._correct(track, reading, self._usual_correction(track, reading) + reading.excess)
        track.trial.append(reading)
        if left := self._end_odd(track, reading):
            judge_node(self._state, left, reading.run_id, self._min_change)
        if len({own.node for own in track.trial}) < _NEW_NODES:
            return
        excesses = {own.node: own.excess for own in track.trial}.values()
        # The first nodes may well have been slow ones, so a gain has to outdo the fastest of several.
        known = [own.offset for own in self._nodes.values() if own.is_compared]
        is_gain = len(known) > _NEW_NODES and max(excesses) < min(known) - median(known) - ALIKE
        is_code = min(excesses) > 0 or is_gain
        if not (is_code and self._blames_the_code(track, median(excesses), tolerance)):
            self._end_trial(track, sum(own.node == track.trial[0].node for own in track.trial))

    def _blames_the_code(self, track: Track, step: float, tolerance: float) -> bool:
        """Whether runs on trial already had this step. It is then put back, and they are the new level."""
        alike = [own for own in track.trial if abs(own.excess - step) < min(abs(own.excess), tolerance)]
        if not alike:
            return False
        since = track.trial[track.trial.index(alike[0]) :]
        for own in since:
            self._correct(track, own, own.correction - step)
            own.excess -= step
        track.level, track.trial = alike[-_LEVEL_RUNS:], [own for own in since if own not in alike]
        return True

    def _take_odd(
        self, track: Track, reading: Reading, sample: Sample, tolerance: float, is_still_odd: bool
    ) -> None:
        self._correct(track, reading, self._usual_correction(track, reading))
        # On a shared GPU the fastest launches keep their speed. That is neither the node nor the code.
        if 2 * (reading.unevenness - median(own.unevenness for own in track.level)) > reading.excess > 0:
            return
        suspicion = self._suspicion(track) if is_still_odd else None
        track.odd = [*track.odd, reading] if is_still_odd else [reading]
        if suspicion:
            suspicion.readings.append(reading)
        elif not is_still_odd and track.has_lasting_nodes:
            suspicion = Suspicion(sample.track, sample.benchmark, [reading], tolerance)
            self._nodes[reading.node].suspicions.append(suspicion)
        judge_node(self._state, reading.node, reading.run_id, self._min_change)

    def _suspicion(self, track: Track) -> Suspicion | None:
        """The one that the track's odd runs have raised."""
        suspicions = self._nodes[track.odd[0].node].suspicions if track.odd else []
        return next((own for own in suspicions if own.readings[0].run_id == track.odd[0].run_id), None)

    def _drop_suspicion(self, track: Track) -> None:
        """It was the code."""
        if suspicion := self._suspicion(track):
            node = self._nodes[track.odd[0].node]
            node.suspicions.remove(suspicion)
            node.cleared_at = suspicion.readings[-1].revisions

    def _end_trial(self, track: Track, runs: int) -> None:
        """Its first runs were their nodes' doing."""
        for reading in track.trial[:runs]:
            self._learn(track, reading)
        del track.trial[:runs]

    def _learn(self, track: Track, reading: Reading) -> None:
        learn(reading, track, self._nodes)
        track.level = [*track.level, reading][-_LEVEL_RUNS:]

    def _usual_correction(self, track: Track, reading: Reading) -> float:
        earlier = [own for own in track.level if own is not reading]
        return correction(reading.node, earlier, track.sensitivity, self._nodes)

    def _correct(self, track: Track, reading: Reading, by: float) -> None:
        """Where host names never come back, nothing could put a wrong guess right, so none is made."""
        unchanged = median(own.correction for own in track.level or [reading])
        reading.correction = by if track.has_lasting_nodes else unchanged
        shift = track.felt(self._nodes[reading.node].shift)
        self._state.corrections[reading.run_id] = reading.correction + shift

    @staticmethod
    def _note_error(track: Track, error: float) -> None:
        track.errors = [*track.errors, abs(error)][-_NOISE_RUNS:]
