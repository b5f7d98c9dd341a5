"""A file's bytes as text, however an editor or a Windows shell saved it."""

from codecs import BOM_UTF16_BE, BOM_UTF16_LE


def is_utf16(content: bytes) -> bool:
    return content.startswith((BOM_UTF16_LE, BOM_UTF16_BE))


def decode(content: bytes) -> str:
    """Without a BOM, and with plain line ends."""
    encoding = "utf-16" if is_utf16(content) else "utf-8-sig"
    return content.decode(encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")
