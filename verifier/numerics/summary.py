"""What one pass over a pair finds. Summaries of blocks merge into the summary of the whole."""

from dataclasses import dataclass

from verifier.numerics.norms import NormSums


@dataclass
class Summary:
    """The C and GPU engines return the fields up to `max_expected`, in this order."""

    compared: int = 0
    mismatches: int = 0
    non_finite: int = 0  # those of the mismatches that are due to a NaN or an infinity
    nonzero: int = 0  # expected values
    zero_passes: int = 0  # those of them that zero would have met
    sum_error: float = 0.0
    max_error: float = 0.0
    max_relative: float = 0.0  # over the expected values that are not zero
    max_used: float = 0.0  # error over allowance, ulps aside
    max_expected: float = 0.0
    max_ulps: float = 0.0
    norms: NormSums | None = None

    def add(self, other: "Summary", times: int = 1) -> None:
        self.compared += other.compared * times
        self.mismatches += other.mismatches * times
        self.non_finite += other.non_finite * times
        self.nonzero += other.nonzero * times
        self.zero_passes += other.zero_passes * times
        self.sum_error += other.sum_error * times
        self.max_error = max(self.max_error, other.max_error)
        self.max_relative = max(self.max_relative, other.max_relative)
        self.max_used = max(self.max_used, other.max_used)
        self.max_expected = max(self.max_expected, other.max_expected)
        self.max_ulps = max(self.max_ulps, other.max_ulps)
        if other.norms:
            self.norms = (self.norms or NormSums()).plus(other.norms, times)
