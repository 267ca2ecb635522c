from callvet.cli import main

main(prog_name="callvet")
