import hashlib
from functools import cache


def splitmix(seed, index):
    bits = (seed + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits ^ bits >> 31) >> 1


def named_seed(seed, name):
    return int(hashlib.sha256(f"{seed}:{name}".encode()).hexdigest()[:16], 16) >> 1


def below(seed, index, limit):
    return (splitmix(seed, index) >> 31) * limit >> 32


def text_hash(text):
    bits = 0xCBF29CE484222325
    for byte in text.encode():
        bits = (bits ^ byte) * 0x100000001B3 % 2**64
    return splitmix(bits, 0)


@cache
def tiebreak(seed, item):
    return splitmix(named_seed(seed, "ties"), text_hash(item))
