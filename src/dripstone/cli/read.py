"""`dripstone read`: prints the text that a model would get."""

from argparse import Namespace

from dripstone.cli.destination import Destination
from dripstone.cli.exits import Exit, exit_after, explain, printable, say, without_name
from dripstone.cli.inputs import Loader, list_files, say_notes
from dripstone.errors import DripstoneError


def read(arguments: Namespace) -> Exit:
    documents = [*list_files(arguments.inputs)]
    loader = Loader(arguments.encoding, pages=arguments.pages, is_alone=len(documents) == 1)
    destination = Destination(None)
    done = failed = 0
    with destination.open() as file:
        for document in documents:
            name = document.source
            if document.passed_over:
                say(f"{name}: passed over. {document.passed_over}")
                continue
            try:
                source = loader.source(document)
                text = source.text
            except DripstoneError as error:
                say(f"{name}: {without_name(name, explain(error))}")
                failed += 1
                continue
            say_notes(source)
            if not text:
                say(f"{name}: It has no text.")
            if len(documents) > 1:
                text = "\n" * bool(done) + f"==> {name} <==\n{text}"
            with destination.writing():
                print(printable(text) if file.isatty() else text, file=file, flush=True)
            done += 1
    if not done and not failed:
        say(f"{', '.join(arguments.inputs)} holds no documents.")
    return exit_after(done, failed)
