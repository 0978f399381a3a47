from recbole_rmcen.cli import main

main()
