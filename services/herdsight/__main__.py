from herdsight.cli.main import main

main()
