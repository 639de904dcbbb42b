from cvu.cli import main

main()
