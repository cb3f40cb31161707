from crossfix.cli import main

main()
