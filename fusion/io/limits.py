"""How large an input may be. Each limit is checked before the work that it bounds."""

FILE_BYTES = 8 * 2**30  # a table, a ULog, or what is unpacked from an archive
LINE_BYTES = 2**16
SAMPLES = 50_000_000  # of one sensor: ten hours at 1 kHz, with room to spare
ARCHIVE_MEMBERS = 200_000
PACKING_RATIO = 200  # logs pack about tenfold
BAG_BYTES = 2**30  # what a compressed bag may unpack to whatever its ratio, since maps pack very well
CHUNK_BYTES, MESSAGE_BYTES = 2**28, 2**22  # of a bag, once unpacked; the messages that we read are small
FOLDER_TABLES = 200
SETTINGS_BYTES = 2**20  # a YAML or JSON file


def require_at_most(what: str, found: int, limit: int, fix: str = "Split the log.") -> None:
    if found > limit:
        raise ValueError(f"{what}: {found:,}, and the limit is {limit:,}. {fix}")
