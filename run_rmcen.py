"""The `rmcen` command, for those who run RecBole through scripts."""

from recbole_rmcen.cli import main

if __name__ == "__main__":
    main()
