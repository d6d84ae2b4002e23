"""The command line with checkpoints cut out, to show what they cost."""

from streamrank.cli.main import main

if __name__ == "__main__":
    import os

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As `main` does, before NumPy loads.
    from streamrank.service.saver import Saver

    Saver.save = lambda self: 0
    main()
