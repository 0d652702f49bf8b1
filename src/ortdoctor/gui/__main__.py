from ortdoctor.gui import main

main()
