"""The demo's agent: it reads a task on standard input, and counts the primes that it asks for."""

import re
import sys
import time
from math import isqrt

THINKING_SECONDS = 1.0  # Long enough to watch, and to be killed in.


def main() -> None:
    asked = re.search(r"primes below (\d+)", sys.stdin.read())
    if not asked:
        sys.exit("This agent can only count primes.")
    time.sleep(THINKING_SECONDS)
    numbers = range(2, int(asked[1]))
    print(sum(all(n % divisor for divisor in range(2, isqrt(n) + 1)) for n in numbers))


if __name__ == "__main__":
    main()
