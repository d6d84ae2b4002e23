from streamrank.cli.main import main

main()
