"""`python -m foveate` is the `foveate` command."""

from foveate.cli.main import main

if __name__ == "__main__":
    main()
