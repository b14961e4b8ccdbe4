"""The `rt-sonar` command."""

import os


def main() -> None:
    # The matrices are small: BLAS threads only spin, and take the cores from other nodes and files.
    for library in ("OPENBLAS", "OMP", "MKL"):
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    from rt_sonar.cli import run

    run()


if __name__ == "__main__":
    main()
