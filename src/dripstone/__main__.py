from dripstone.cli import run

run()
