"""The one exception that users see."""


class SipcapError(Exception):
    """Wrong usage or unreadable input. The message names the file, the cause and the next step."""
