"""The `spadework` command. `up`, `serve`, `predict` and the help need no Django; the others are management commands."""

import os
import sys

HELP = """\
usage: spadework COMMAND [--help]

  up                run every service in the foreground
  create_campaign   start a campaign
  add_member        add a person to a campaign, and print their API token
  share_label_studio
                    let a campaign review in a Label Studio that other campaigns use
  invite            print a QR code with which surveyors join in the field app
  revoke_tokens     revoke a member's API tokens
  add_instrument    register a spectrometer
  import_data       import photos, spectra or sites, with or without labels
  import_lab        record a lab's sheet of results
  export_data       export a table, a GIS file, a training set or horizons
  soil_map          make a soil map, or its next version from edited rules
  plan_samples      choose where to sample next
  translate         start or install a translation of the field app
  train             train, evaluate and serve a model
  export_model      write a model and its card as one zip
  import_model      check such a zip, and serve its model in a campaign
  predict           run such a zip over photos or scans, with no installation
  backup, restore   write everything to one archive; fill an empty installation from one
  doctor            say what is wrong, and the fix
  serve             run one process, on one machine of several

Django's commands work too, such as changepassword and shell: `spadework help` lists them.
Data and settings are in {home}. Set SPADEWORK_HOME to use another directory."""


def main() -> None:
    # uv installs no bytecode. Unless Python may cache it, every process compiles each library again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False

    from backend.core.configuration import get_home_directory, load_configuration

    command, *arguments = sys.argv[1:] or ["--help"]
    if command in ("-h", "--help"):
        print(HELP.format(home=get_home_directory()))
        return
    if command == "up":
        from ops.launcher.up import run_up_command

        run_up_command(arguments)
        return
    if command == "predict":
        from django.conf import settings

        settings.configure(USE_I18N=False)  # the readers share a package with translated texts
        from ops.prediction.command import run_predict_command

        run_predict_command(arguments)
        return
    if command == "serve":
        from ops.roles import run_serve_command

        run_serve_command(arguments, load_configuration())
    is_help_request = not {"help", "-h", "--help"}.isdisjoint([command, *arguments])
    if "DATABASE_URL" not in load_configuration() and not is_help_request:
        sys.exit(f"There is no installation in {get_home_directory()}. Run `spadework up`, or set SPADEWORK_HOME.")

    from django.core.management import execute_from_command_line
    from django.db import OperationalError

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "backend.settings")
    try:
        execute_from_command_line(["spadework", command, *arguments])
    except OperationalError as error:
        sys.exit(f"{error}\nThe database does not respond. Is `spadework up` running for {get_home_directory()}?")
    except KeyboardInterrupt:
        sys.exit(130)
