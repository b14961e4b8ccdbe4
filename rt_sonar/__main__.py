"""The `rt-sonar` command."""

import gc
import os
import sys


def main() -> None:
    # The matrices are small: BLAS threads only spin, and take the cores from other nodes and files.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    gc.set_threshold(10_000)  # The default of 700 spends a tenth of the start-up on finding no garbage.
    try:
        from rt_sonar.cli import run

        run()
    except KeyboardInterrupt:  # before the command line is ready for it, or while it tidies up
        sys.exit(130)
    except (MemoryError, ImportError) as error:
        # A library that does not fit in memory fails to import, in these words.
        if isinstance(error, ImportError) and "failed to map segment" not in str(error):
            raise
        sys.exit("rt-sonar: out of memory: raise the limit on it, or use fewer --jobs")


if __name__ == "__main__":
    main()
