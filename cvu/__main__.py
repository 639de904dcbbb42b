from cvu.runner.cli import main

main()
