from optreward.cli import main

main()
