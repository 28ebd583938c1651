"""What was read from a pasted log, beyond its epochs."""

from fitscope.recording.values import Count, Record


class LogEvidence(Record):
    lines: Count = 0
