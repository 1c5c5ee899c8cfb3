from kpn_cli.cli import main

main(prog_name="kpn")
