from halfseen.cli.main import main

main()
