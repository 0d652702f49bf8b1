from ortdoctor.cli import main

main()
