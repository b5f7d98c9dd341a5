"""cronctl status"""

import typer

from cronctl.commands.options import Format, FormatOption, StrictOption, WatchOption, new_app
from cronctl.commands.stores import StoreOptions
from cronctl.output.json import print_json

app = new_app()


@app.command(epilog="Example: cronctl status --watch")
def status(
    watch: WatchOption = False,
    strict: StrictOption = False,
    format: FormatOption = Format.TABLE,
    *,
    named: StoreOptions,
) -> None:
    """Show on one screen what is running, and what needs a person. Exits 1 if something does."""
    project = named.project
    config = project.config
    with project.reading_ahead():
        from cronctl.commands.findings import check_rule_ids
        from cronctl.findings import judge
        from cronctl.operate.status import read_status
        from cronctl.output.status import print_status, status_json

        check_rule_ids(config)
        named.connect()
        declared = project.inventory_at_hand

    def show() -> bool:
        with named.open(warn=False) as stores:
            found = read_status(stores, declared)
        verdict = judge(found.findings, config.lint.suppressions((), project.root, config.root), config.lint.levels)
        fails = verdict.fails(strict=strict or config.lint.strict)
        if format is Format.JSON:
            print_json(status_json(found, verdict, fails=fails))
        else:
            print_status(found, verdict, fails=fails)
        return fails

    if watch:
        named.watch(show, format)
    elif show():
        raise typer.Exit(1)
