from ridgepole.cli import main

main()
