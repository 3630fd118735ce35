from phosflow.cli import main

main()
