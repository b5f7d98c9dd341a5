"""cronctl doctor"""

import typer

from cronctl.commands.options import Format, FormatOption, new_app
from cronctl.commands.stores import StoreOptions
from cronctl.errors import CronctlError
from cronctl.output.json import print_json

app = new_app()


@app.command(epilog="Example: cronctl doctor")
def doctor(format: FormatOption = Format.TABLE, *, named: StoreOptions) -> None:
    """Check that you could step in right now: the stores, your grants, the audit and the source. Exits 1 if not."""
    project = named.project
    with project.reading_ahead():
        from cronctl.backends.checks import Check, CheckVerdict
        from cronctl.backends.database_checks import check_database
        from cronctl.operate.doctor import check_source, check_stores, may_hold_leases
        from cronctl.output.doctor import print_checks
        from cronctl.text.secrets import hide_secrets

        declared = project.inventory_at_hand
    checks = [check_source(declared)]
    try:
        if named.database:
            holds_leases = may_hold_leases(declared, project.config)
            checks.extend(check_database(named.database, project.config, holds_leases=holds_leases))
        with named.open(warn=False) as stores:
            checks.extend(check_stores(stores, declared))
    except CronctlError as error:  # what was found up to here still stands
        checks.append(Check("store", CheckVerdict.PROBLEM, hide_secrets(str(error))))

    is_ready = all(check.verdict is not CheckVerdict.PROBLEM for check in checks)
    if format is Format.JSON:
        print_json({"ok": is_ready, "checks": [check._asdict() for check in checks]})
    else:
        print_checks(checks)
    if not is_ready:
        raise typer.Exit(1)
