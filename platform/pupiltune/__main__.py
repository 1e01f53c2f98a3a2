from pupiltune.cli import main

main()
