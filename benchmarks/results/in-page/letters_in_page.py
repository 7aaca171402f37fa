# A Sphinx build copied this code from a page. To change it, edit the page, and build.
# fmt: off
# ruff: noqa
# From: {"name":"letters","page":"docs/index.md","code_line":13,"line":10,"excerpt":"be4e8be8b42cf264","written":1177640993}
from collections import Counter

def setup():
    return "the quick brown fox " * 1000

def by_hand(text):
    """Plain loop"""
    counts = {}
    for letter in text:
        counts[letter] = counts.get(letter, 0) + 1
    return counts

def with_counter(text):
    """Counter"""
    return dict(Counter(text))
