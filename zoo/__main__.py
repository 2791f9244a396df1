from zoo._cli import main

main(prog_name="zoo")
