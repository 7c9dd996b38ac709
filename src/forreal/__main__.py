from forreal.cli.main import main

main()
