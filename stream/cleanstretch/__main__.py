from cleanstretch.cli import main

main()
