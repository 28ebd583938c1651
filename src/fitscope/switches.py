"""The words in which people turn something on or off: in a form, an address, a flag or JSON."""

SWITCH_WORDS = {
    **dict.fromkeys(("off", "false", "no", "0"), False),
    **dict.fromkeys(("on", "true", "yes", "1"), True),
}
