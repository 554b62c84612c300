"""python -m choicekit."""

from choicekit.cli import main

main(prog_name="choicekit")
