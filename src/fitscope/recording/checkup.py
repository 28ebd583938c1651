"""What `fitscope doctor` found, as it is stored and sent."""

from fitscope.recording.values import Record, UnixTime


class Checkup(Record):
    checked_at: UnixTime
