"""What a reader sees of a message that came with HTML around it.

A column mixes such messages with plain ones, in which "x<y", "<name>" or an address in angle
brackets is text. A parser would drop those, so only HTML's own tags are taken out.
"""

import html
import re

_INLINE = "a|abbr|b|big|cite|code|em|font|i|mark|s|small|span|strike|strong|sub|sup|tt|u|wbr"
_BLOCK = (
    "!doctype|address|area|article|aside|base|blockquote|body|br|button|caption|center|col|"
    "colgroup|dd|details|div|dl|dt|figcaption|figure|footer|form|h[1-6]|head|header|hr|html|iframe|"
    "img|input|label|li|link|main|meta|nav|ol|p|pre|section|summary|table|tbody|td|tfoot|th|thead|"
    "title|tr|ul|[ovw]:[a-z]+"  # the last are Outlook's
)
# Anything after a tag's name has an equals sign, unlike the middle of "a <b and c> d".
_ATTRIBUTES = r"(?:\s(?=[^<>]*=)[^<>]*|\s+html[^<>]*|\s*/?)>"
_INLINE_TAG = re.compile(rf"</?(?:{_INLINE}){_ATTRIBUTES}", re.IGNORECASE)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCK}){_ATTRIBUTES}", re.IGNORECASE)
_UNSEEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(style|script)\b[^<>]*>[^<]*</\1>", re.IGNORECASE | re.DOTALL
)
_ENTITY = re.compile(r"&#?\w{1,12};")


def without_markup(text: str) -> str:
    """Without tags, comments and style sheets, and with "&amp;" and its like spelled out."""
    if "<" in text:
        text = _BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", _UNSEEN.sub(" ", text)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()
