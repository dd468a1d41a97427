from streamjob.cli.main import main

main(prog_name="streamjob")
