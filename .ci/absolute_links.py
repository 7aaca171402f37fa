"""Point a README's relative links and pictures at a tag of its GitHub repository, for PyPI.

Usage: absolute_links.py README.md REPOSITORY_URL TAG
"""

import re
import sys
from pathlib import Path

RELATIVE = r"(?![a-z]+:|#)"
PICTURE = rf'(\bsrc(?:set)?="|!\[[^\]]*\]\(){RELATIVE}'
LINK = rf"(\]\(){RELATIVE}"

if __name__ == "__main__":
    name, repository, tag = sys.argv[1:]
    text = Path(name).read_text(encoding="utf-8")
    for pattern, view in ((PICTURE, "raw"), (LINK, "blob")):
        text = re.sub(pattern, rf"\g<1>{repository.rstrip('/')}/{view}/{tag}/", text)
    Path(name).write_text(text, encoding="utf-8")
