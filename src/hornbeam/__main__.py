"""`python -m hornbeam` is the command line."""

from hornbeam.cli import main

if __name__ == "__main__":
    main()
