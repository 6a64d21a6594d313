"""Input past these is refused at once. They lie well above what real files have."""

ARCHIVE_MEMBERS = 10_000
COLUMNS = 1000
FIELD_CHARACTERS = 16_000_000
LINE_CHARACTERS = 64_000_000
NESTING = 100
# A worksheet is read whole, as the rectangle around its values.
SHEET_CELLS = 50_000_000
# Ordinary data packs about tenfold, and gzip cannot do much better than a thousandfold.
PACKING_RATIO = 500
UNPACKED_BYTES_ALWAYS_ALLOWED = 100_000_000
UNPACKED_BYTES = 100_000_000_000
