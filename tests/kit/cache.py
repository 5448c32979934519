"""A prefix cache: entries end at markers, expire, and are found only from a marker close behind."""

from itertools import accumulate


def fingerprints(parts, seed=""):
    """For each length from 0, a hash of the parts up to there."""
    return list(accumulate(parts, lambda before, part: hash((before, part)), initial=hash(seed)))


class PrefixCache:
    def __init__(self):
        self.entries = {}  # fingerprint -> (expiry, lifetime)

    def use(self, model, view, sizes, api, now):
        """Read and write for one request. Gives the tokens read and the tokens written."""
        prefixes, totals = fingerprints(view, model), list(accumulate(sizes, initial=0))
        markers = {end: seconds for end, seconds in api.markers(view).items() if totals[end] >= api.cache_minimum}
        reachable = {end for marker in markers for end in api.reach(view, marker)}
        hit = max((end for end in reachable if self.entries.get(prefixes[end], (0,))[0] > now), default=0)
        if hit:
            markers.setdefault(hit, self.entries[prefixes[hit]][1])
        for end, seconds in markers.items():
            self.entries[prefixes[end]] = (now + seconds, seconds)
        return totals[hit], totals[max(markers, default=0)] - totals[hit]
